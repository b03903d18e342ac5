// One screen for a job of any size: ranks that stand alike are merged.
#pragma once

#include <string>

#include "hang/standing.hpp"

namespace sluice::hang {

// The groups of ranks, and then the verdict.
std::string summary_of(const Standings& standings);

}  // namespace sluice::hang
