#pragma once

#include <vector>

#include "base/count.hpp"

namespace sluice {

inline constexpr Count kIntRange = Count{1} << 32;

// Displacements that equal the running sum of the lengths modulo 2^32, and not the sum itself,
// were summed in an int. Replaces those by the true sums and returns true; leaves any others. The
// displacement of an empty piece means nothing.
bool unwrap_displacements(std::vector<Count>& displacements, const std::vector<Count>& lengths);

}  // namespace sluice
