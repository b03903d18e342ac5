// What the benchmarks share. Each does a piece of work through Sluice and straight on the MPI, turn
// by turn in one run, and rank 0 prints a line "WORK|SIDE|UNIT|VALUE" for each measurement.
#pragma once

#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
#define CALLS(X) \
  X(Send) X(Recv) X(Isend) X(Irecv) X(Wait) X(Waitall) X(Waitany) X(Probe) \
  X(Neighbor_alltoall) X(Allreduce) X(Iallreduce) X(Reduce) \
  X(Bcast) X(Ibcast) X(Gather) X(Allgather) X(Alltoall) X(Put) X(Accumulate) X(Win_flush) \
  X(Comm_dup) X(Comm_free) X(File_write_ordered) X(File_write_shared) X(File_write_at_all)
// clang-format on

struct Side {
  const char* name;
#define DECLARE(call) __typeof__ (&MPI_##call)(call);
  CALLS(DECLARE)
};

typedef void Work(const struct Side* mpi);

static int rank;
static struct Side bare;
static struct Side sluice;

static inline struct Side side_in(const char* name, void* (*find)(const char*)) {
  struct Side side = {.name = name};
#define FIND(call) side.call = (__typeof__(&MPI_##call))find("PMPI_" #call);
  CALLS(FIND)
  return side;
}

static inline void* first_definition(const char* name) { return dlsym(RTLD_DEFAULT, name); }

static inline void start(int thread_level) {
  int provided;
  // Plain Init, whose level an MPI may take from the environment.
  if (thread_level == MPI_THREAD_SINGLE) {
    MPI_Init(NULL, NULL);
  } else {
    MPI_Init_thread(NULL, NULL, thread_level, &provided);
  }
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  // Only Sluice can tell the way past itself.
  void* (*past_sluice)(const char*) = first_definition("sluice_mpi_function");
  bare = side_in("bare", past_sluice ? past_sluice : first_definition);
  sluice = side_in("Sluice", first_definition);
}

// Prints and returns the largest value that any rank has.
static inline double report(const char* work, const char* side, const char* unit, double value) {
  bare.Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  if (rank == 0) printf("%s|%s|%s|%g\n", work, side, unit, value);
  return value;
}

static inline double status_mib(const char* field) {
  char line[256];
  FILE* file = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, file) && strncmp(line, field, strlen(field)) != 0) continue;
  fclose(file);
  return strtod(line + strlen(field), NULL) / 1024;
}

static inline void forget_peak_memory(void) {
  FILE* file = fopen("/proc/self/clear_refs", "w");
  fputs("5", file);
  fclose(file);
}

// Reports the time that the work takes, and how far it raises the peak of resident memory.
static inline double measure(const char* name, Work* work, const struct Side* side) {
  forget_peak_memory();
  const double resident = status_mib("VmRSS:");
  MPI_Barrier(MPI_COMM_WORLD);
  const double began = MPI_Wtime();
  work(side);
  MPI_Barrier(MPI_COMM_WORLD);
  const double seconds = report(name, side->name, "s", MPI_Wtime() - began);
  report(name, side->name, "MiB", status_mib("VmHWM:") - resident);
  return seconds;
}

// Sluice goes first, and so pays for any pool that the MPI keeps. Then the order alternates. Slow
// work gets fewer turns.
static inline void compare(const char* name, Work* work, Work* rival, int turns) {
  double seconds = 0;
  for (int turn = 0; turn < turns && (turn < 2 || seconds < 10); ++turn) {
    if (turn % 2 == 0) seconds += measure(name, work, &sluice);
    seconds += measure(name, rival, &bare);
    if (turn % 2 != 0) seconds += measure(name, work, &sluice);
  }
}

// Memory whose pages are in place.
static inline double* doubles(size_t count) {
  double* data = malloc(count * sizeof *data);
  for (size_t i = 0; i < count; ++i) data[i] = 1;
  return data;
}
