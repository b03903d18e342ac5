// Preloaded behind Sluice, it plays an MPI with so few tags that they go round within a test.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>

int PMPI_Comm_get_attr(MPI_Comm comm, int key, void* value, int* found) {
  static int highest_tag = 20;
  int (*next)(MPI_Comm, int, void*, int*) = dlsym(RTLD_NEXT, __func__);
  const int result = next(comm, key, value, found);
  if (key == MPI_TAG_UB) *(int**)value = &highest_tag;
  return result;
}
