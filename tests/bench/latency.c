// Times MPI_Init and small calls on two ranks. Its argument is the number of turns.
#include <time.h>

#include "contest.h"

enum { kRepeats = 5000 };

static double sent;
static double got;
static MPI_Win window;

static void ping_pong(const struct Side* mpi) {
  for (int i = 0; i < kRepeats; ++i) {
    if (rank == 0) mpi->Send(&sent, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    mpi->Recv(&got, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) mpi->Send(&sent, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
  }
}

static void exchange(const struct Side* mpi) {
  for (int i = 0; i < kRepeats; ++i) {
    MPI_Request requests[2];
    mpi->Irecv(&got, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
    mpi->Isend(&sent, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]);
    mpi->Wait(&requests[0], MPI_STATUS_IGNORE);
    mpi->Wait(&requests[1], MPI_STATUS_IGNORE);
  }
}

static void allreduce(const struct Side* mpi) {
  for (int i = 0; i < kRepeats; ++i) {
    mpi->Allreduce(&sent, &got, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
}

static void put(const struct Side* mpi) {
  for (int i = 0; i < kRepeats && rank == 0; ++i) {
    mpi->Put(&sent, 1, MPI_DOUBLE, 1, 0, 1, MPI_DOUBLE, window);
    mpi->Win_flush(1, window);
  }
}

static void duplicate(const struct Side* mpi) {
  for (int i = 0; i < kRepeats / 20; ++i) {
    MPI_Comm copy;
    mpi->Comm_dup(MPI_COMM_WORLD, &copy);
    mpi->Comm_free(&copy);
  }
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int argc, char** argv) {
  const int turns = (int)strtol(argv[argc - 1], NULL, 10);
  const double began = now();
  start(MPI_THREAD_SINGLE);
  report("Init", sluice.name, "s", now() - began);
  MPI_Win_create(doubles(1), sizeof got, sizeof got, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_lock_all(0, window);
  compare("Send and Recv", ping_pong, ping_pong, turns);
  compare("Isend, Irecv and Wait", exchange, exchange, turns);
  compare("Allreduce", allreduce, allreduce, turns);
  compare("Put and Win_flush", put, put, turns);
  compare("Comm_dup and Comm_free", duplicate, duplicate, turns);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  return MPI_Finalize();
}
