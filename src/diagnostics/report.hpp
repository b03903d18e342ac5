// SLUICE_REPORT. If any rank asks for one, all take part, and the first that asked delivers it.
#pragma once

#include <string>

#include "log/tally.hpp"
#include "transfer/channel.hpp"

namespace sluice {

// With kHuge when no rank asks.
void plan_report(Count first_rank_asking, const Limits& limits);

// Collective over the world's channel.
void deliver_report(Channel& world);

// With no help from the MPI, when the job may not reach Finalize: with this rank's calls, unless
// another rank has done so first.
void deliver_partial_report(const char* cause);

// With the calls of these ranks.
void deliver_partial_report(const char* cause, const Tally& tally, const std::string& ranks);

}  // namespace sluice
