// One screen for a job of any size: ranks that stand alike are merged.
#pragma once

#include <string>

#include "hang/verdict.hpp"

namespace sluice::hang {

// The groups of ranks, and then the verdict.
std::string summary_of(const RankStates& states, const Circumstances& circumstances);

// The same for a job that has ended. Empty if that has nothing to do with an MPI call.
std::string last_word_on(const RankStates& states, const Circumstances& circumstances);

}  // namespace sluice::hang
