// A program that runs the scenario named by its argument, and prints what it observes.
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define EXPECT(holds) ((holds) ? (void)0 : fail(__LINE__, #holds))
#define SCENARIO(function) \
  { #function, function }
#define RUN(name, scenarios) run_scenario(name, scenarios, sizeof(scenarios) / sizeof *(scenarios))

struct Scenario {
  const char* name;
  void (*run)(void);
};

static int rank;
static int ranks;

static inline void fail(int line, const char* what) {
  fprintf(stderr, "WRONG on rank %d, line %d: %s\n", rank, line, what);
  _exit(EXIT_FAILURE);
}

static inline void start(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
}

static inline char byte_at(size_t place, int seed) {
  return (char)(place % 251 + place / 251 + seed);
}

static inline char* filled(size_t size, int seed) {
  char* data = malloc(size);
  for (size_t i = 0; i < size; ++i) data[i] = byte_at(i, seed);
  return data;
}

static inline int holds(const char* data, size_t size, int seed) {
  size_t right = 0;
  while (right < size && data[right] == byte_at(right, seed)) ++right;
  return right == size;
}

static inline int error_class(int code) {
  int found = MPI_SUCCESS;
  MPI_Error_class(code, &found);
  return found;
}

static inline int run_scenario(const char* name, const struct Scenario* scenarios, size_t count) {
  setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
  for (size_t i = 0; i < count; ++i) {
    if (strcmp(scenarios[i].name, name) != 0) continue;
    scenarios[i].run();
    if (rank == 0) puts("finished");
    return EXIT_SUCCESS;
  }
  return EXIT_FAILURE;
}
