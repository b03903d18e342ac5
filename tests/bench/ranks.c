// Counts the calls that a split collective hands to the MPI on its busiest rank. The vector, or
// each rank's piece, is 1 MiB. It needs the counting transport behind Sluice.
#include <stdint.h>

#include "sums.h"

enum { kDoubles = 1 << 17 };

static void bcast(const struct Side* mpi) {
  mpi->Bcast(result, kDoubles, MPI_DOUBLE, 0, MPI_COMM_WORLD);
}

static void ibcast(const struct Side* mpi) {
  MPI_Request request;
  mpi->Ibcast(result, kDoubles, MPI_DOUBLE, 0, MPI_COMM_WORLD, &request);
  mpi->Wait(&request, MPI_STATUS_IGNORE);
}

static void gather(const struct Side* mpi) {
  mpi->Gather(source, kDoubles, MPI_DOUBLE, result, kDoubles, MPI_DOUBLE, 0, MPI_COMM_WORLD);
}

static void allgather(const struct Side* mpi) {
  mpi->Allgather(source, kDoubles, MPI_DOUBLE, result, kDoubles, MPI_DOUBLE, MPI_COMM_WORLD);
}

static void alltoall(const struct Side* mpi) {
  mpi->Alltoall(source, kDoubles, MPI_DOUBLE, result, kDoubles, MPI_DOUBLE, MPI_COMM_WORLD);
}

static void count_calls(const char* name, Work* work) {
  struct Totals {
    int64_t calls;
    int64_t largest;
  } (*totals)(void) = dlsym(RTLD_DEFAULT, "transport_totals");
  MPI_Barrier(MPI_COMM_WORLD);
  const int64_t before = totals().calls;
  work(&sluice);
  MPI_Barrier(MPI_COMM_WORLD);
  report(name, sluice.name, "calls", (double)(totals().calls - before));
  // The MPI has now connected these ranks, which takes memory with or without Sluice.
  compare(name, work, work, 1);
}

int main(void) {
  int ranks;
  start(MPI_THREAD_SINGLE);
  summed = kDoubles;
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  source = doubles((size_t)ranks * kDoubles);
  result = doubles((size_t)ranks * kDoubles);
  count_calls("Bcast", bcast);
  count_calls("Ibcast", ibcast);
  count_calls("Allreduce", allreduce);
  count_calls("Iallreduce", iallreduce);
  count_calls("Gather", gather);
  count_calls("Allgather", allgather);
  count_calls("Alltoall", alltoall);
  return MPI_Finalize();
}
