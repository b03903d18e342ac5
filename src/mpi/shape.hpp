#pragma once

#include <algorithm>

#include "real.hpp"

namespace sluice {

// This rank's place in a communicator. All sizes are zero for an invalid one.
struct Shape {
  bool is_inter = false;
  int rank = 0;
  int size = 0;   // Of the local group.
  int peers = 0;  // The ranks that calls can name: the remote group, if there is one.

  static Shape of(MPI_Comm comm) {
    Shape shape;
    int inter = 0;
    if (!looks_valid(comm, MPI_COMM_NULL) || real::Comm_test_inter(comm, &inter) != MPI_SUCCESS)
      return shape;
    shape.is_inter = inter != 0;
    real::Comm_rank(comm, &shape.rank);
    real::Comm_size(comm, &shape.size);
    shape.peers = shape.size;
    if (shape.is_inter) real::Comm_remote_size(comm, &shape.peers);
    return shape;
  }

  // How many pieces of a collective the MPI may put in one message. Both groups agree on it.
  [[nodiscard]] int ranks() const { return std::max(size, peers); }

  [[nodiscard]] bool has_peer(int peer) const { return peer >= 0 && peer < peers; }

  [[nodiscard]] bool is_root(int root) const { return root == (is_inter ? MPI_ROOT : rank); }

  [[nodiscard]] bool is_valid_root(int root) const {
    return has_peer(root) || (is_inter && (root == MPI_ROOT || root == MPI_PROC_NULL));
  }
};

}  // namespace sluice
