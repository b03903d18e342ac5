// Post/start/complete/wait around a ring of ranks.
#pragma once

#include "world.h"

// Exposes the window to the previous rank, and starts an access to the next.
inline void post_and_start(const Comm& comm, MPI_Win window) {
  const auto with_group_of = [&](int rank, auto open) {
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group one = MPI_GROUP_NULL;
    MPI_Comm_group(comm, &all);
    MPI_Group_incl(all, 1, &rank, &one);
    open(one, 0, window);
    MPI_Group_free(&one);
    MPI_Group_free(&all);
  };
  with_group_of(comm.previous(), MPI_Win_post);
  with_group_of(comm.next(), MPI_Win_start);
}
