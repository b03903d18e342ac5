// A plug-in that makes each MPI call by the route that it is told. Rank 0 sends and rank 1
// receives.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kBytes = 10000 };

static void* handle_of(const void* address) {
  Dl_info place;
  dladdr(address, &place);
  return dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

static void* find(const char* route, const char* profiling_name) {
  void* handle = handle_of(PMPI_Get_version);
  if (strcmp(route, "dependent") == 0) handle = handle_of(find);
  if (strcmp(route, "next") == 0) handle = RTLD_NEXT;
  if (strcmp(route, "default") == 0) handle = RTLD_DEFAULT;
  const char* name = strcmp(route, "profiling") == 0 ? profiling_name : profiling_name + 1;
  dlsym(handle, "MPI_Nothing");  // A success must clear this error.
  void* function = dlsym(handle, name);
  if (dlerror() != NULL) abort();
  return function;
}

#define CALL(name, ...)                             \
  (strcmp(route, "linked") == 0 ? name(__VA_ARGS__) \
                                : ((__typeof__(name)*)find(route, "P" #name))(__VA_ARGS__))

static int rank(void) {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

void start(const char* route) { CALL(MPI_Init, NULL, NULL); }

void finish(const char* route) { CALL(MPI_Finalize); }

void give(const char* route) {
  char data[kBytes];
  memset(data, 1, kBytes);
  if (rank() == 0) CALL(MPI_Send, data, kBytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
}

void take(const char* route) {
  if (rank() != 1) return;
  char data[kBytes] = {0};
  CALL(MPI_Recv, data, kBytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  printf("received %zu bytes\n", strnlen(data, kBytes));
  fflush(stdout);
}

// Prints whether the MPI's handle has a function, and whether dlvsym gives another than dlsym.
void ask(const char* name) {
  void* handle = handle_of(PMPI_Get_version);
  void* function = dlsym(handle, name);
  const char* error = dlerror();
  printf("%s: %s\n", name, function != NULL && error == NULL ? "found" : error);
  void* versioned = dlvsym(handle, name, "ANY");
  if (versioned != NULL && versioned != function) puts("dlvsym differs");
}

#ifdef STARTS_EARLY
__attribute__((constructor)) static void start_early(void) { start("linked"); }
#endif
