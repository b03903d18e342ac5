// Which part of a distributed array belongs to one process.
#pragma once

#include <vector>

#include "base/count.hpp"
#include "mpi/abi.hpp"

namespace sluice {

// In one dimension, every distribution is cyclic: from `first` on, `cycles` runs of `length` items,
// one in each `period`, and then a last run of `rest`.
struct Deal {
  Count first;
  Count cycles;
  Count length;
  Count period;
  Count rest;
};

std::vector<Deal> deals_for(Count rank, Count dimensions, const auto& sizes,
                            const auto& distributions, const auto& arguments, const auto& grid) {
  std::vector<Deal> deals(dimensions);
  for (Count i = dimensions - 1; i >= 0; rank /= grid[i--]) {
    Count length = std::max<Count>((sizes[i] + grid[i] - 1) / grid[i], 1);
    if (distributions[i] != MPI_DISTRIBUTE_NONE && arguments[i] != MPI_DISTRIBUTE_DFLT_DARG) {
      length = arguments[i];
    } else if (distributions[i] == MPI_DISTRIBUTE_CYCLIC) {
      length = 1;
    }
    const Count first = length * (rank % grid[i]);
    const Count period = length * grid[i];
    const Count ahead = std::max<Count>(sizes[i] - first, 0);
    deals[i] = {first, ahead / period, length, period, std::min(ahead % period, length)};
  }
  return deals;
}

}  // namespace sluice
