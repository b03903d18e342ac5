// Preloaded behind Sluice, it prints a mark for each flush.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int PMPI_Win_flush(int target, MPI_Win window) {
  int (*next)(int, MPI_Win) = dlsym(RTLD_NEXT, __func__);
  putchar('!');
  return next(target, window);
}
