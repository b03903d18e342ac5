// Who a rank's pieces of a collective go to and come from.
#pragma once

#include <vector>

#include "real.hpp"

namespace sluice {

struct Partner {
  int rank = 0;  // May be MPI_PROC_NULL.
  int edge = 0;  // Tells apart several pieces between the same two ranks; both use one number.
};

using Partners = std::vector<Partner>;

Partners all_of(int ranks);

struct Degrees {
  int in = 0;
  int out = 0;

  // Zero for a communicator without a topology.
  static Degrees of(MPI_Comm comm);
};

struct Neighbors {
  Partners sources;
  Partners destinations;

  // In the order of the pieces in the buffers.
  static Neighbors of(MPI_Comm comm);
};

}  // namespace sluice
