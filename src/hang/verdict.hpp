// Why a job hangs, as far as its ranks together show: who waits for whom, and whether in vain.
#pragma once

#include <string>

#include "hang/standing.hpp"

namespace sluice::hang {

// A few lines.
std::string verdict_on(const Standings& standings);

}  // namespace sluice::hang
