#include "wrapped/displacements.hpp"

#include <climits>
#include <numeric>

namespace sluice {

bool unwrap_displacements(std::vector<Count>& displacements, const std::vector<Count>& lengths) {
  std::vector<Count> sums(lengths.size());
  std::exclusive_scan(lengths.begin(), lengths.end(), sums.begin(), Count{0}, sum_or_huge);
  bool wrapped = false;
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    const Count given = displacements[i];
    if (lengths[i] == 0 || given == sums[i]) continue;
    // It may have been widened as signed or as unsigned.
    const bool is_32_bits = given >= INT_MIN && given < kIntRange;
    if (!is_32_bits || given > sums[i] || (sums[i] % kIntRange - given) % kIntRange != 0) {
      return false;
    }
    wrapped = true;
  }
  if (wrapped) displacements = std::move(sums);
  return wrapped;
}

}  // namespace sluice
