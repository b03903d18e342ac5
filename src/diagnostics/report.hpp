// SLUICE_REPORT. If any rank asks for one, all take part, and the first that asked delivers it.
#pragma once

#include "transfer/channel.hpp"

namespace sluice {

// With kHuge when no rank asks.
void plan_report(Count first_rank_asking);

// Collective over the world's channel.
void deliver_report(Channel& world);

}  // namespace sluice
