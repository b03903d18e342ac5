// The buffers of the collective benchmarks, and the sums that both measure.
#pragma once

#include "contest.h"

static double* source;
static double* result;
static int summed;

static inline void allreduce(const struct Side* mpi) {
  mpi->Allreduce(source, result, summed, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static inline void iallreduce(const struct Side* mpi) {
  MPI_Request request;
  mpi->Iallreduce(source, result, summed, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
  mpi->Wait(&request, MPI_STATUS_IGNORE);
}
