// A layer over the real MPI that fails above 4 KiB: a Send by corrupting, a Bcast by crashing.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <signal.h>

#define NEXT(name) ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))

static int is_too_large(int count, MPI_Datatype type) {
  int size = 0;
  PMPI_Type_size(type, &size);
  return (long)count * size > 4096;
}

int PMPI_Send(const void* buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
  return NEXT(PMPI_Send)(buffer, count - is_too_large(count, type), type, peer, tag, comm);
}

int PMPI_Bcast(void* buffer, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  if (is_too_large(count, type)) raise(SIGSEGV);
  return NEXT(PMPI_Bcast)(buffer, count, type, root, comm);
}
