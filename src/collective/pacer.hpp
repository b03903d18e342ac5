// Keeps the ranks of a blocking collective within reach of each other, chunk after chunk. Small
// chunks leave unreceived, so a rank that only sends could pile them all up in the MPI of another.
#pragma once

#include "mpi/failure.hpp"

namespace sluice::collective {

class Pacer {
 public:
  explicit Pacer(MPI_Comm comm) : comm_(comm) {}

  void before_chunk() {
    if (++chunks_ % kLongestLead == 0) pass_on(real::Barrier(comm_));
  }

 private:
  // Even at the least limit, this spares every call that an MPI might finish without waiting.
  static constexpr Count kLongestLead = 1024;

  MPI_Comm comm_;
  Count chunks_ = 0;
};

}  // namespace sluice::collective
