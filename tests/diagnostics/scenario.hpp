// A program that runs the scenario named by its argument, between MPI_Init and MPI_Finalize.
#pragma once

#include <mpi.h>

#include <cstdio>
#include <cstring>
#include <initializer_list>

struct Scenario {
  const char* name;
  void (*run)(int rank);
};

inline int run_scenario(const char* name, std::initializer_list<Scenario> scenarios) {
  MPI_Init(nullptr, nullptr);
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (const Scenario& scenario : scenarios) {
    if (std::strcmp(scenario.name, name) != 0) continue;
    scenario.run(rank);
    if (rank == 0) std::puts("finished");
  }
  return MPI_Finalize();
}
