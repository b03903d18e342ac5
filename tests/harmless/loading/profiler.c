// A profiler of the sends named PREFIX, which are MPI_ or PMPI_. FETCH is how it finds the MPI's.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

void* look_up_for_profiler(void* handle, const char* name);

#define by_link(name) name
#define by_next(name) ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))
#define by_handle(name) ((__typeof__(name)*)dlsym(dlopen(MPI_LIBRARY, RTLD_LAZY), #name))
#define by_helper(name) \
  ((__typeof__(name)*)look_up_for_profiler(dlopen(MPI_LIBRARY, RTLD_LAZY), #name))

#define JOIN(first, second) first##second
#define NAMED(prefix, name) JOIN(prefix, name)

static void note(const char* call, int count, MPI_Datatype type) {
  int size = 0;
  MPI_Type_size(type, &size);
  printf("profiler: %s of %d\n", call, count * size);
  fflush(stdout);
}

int NAMED(PREFIX, Send)(const void* data, int count, MPI_Datatype type, int to, int tag,
                        MPI_Comm comm) {
  note("Send", count, type);
  return FETCH(PMPI_Send)(data, count, type, to, tag, comm);
}

int NAMED(PREFIX, Isend)(const void* data, int count, MPI_Datatype type, int to, int tag,
                         MPI_Comm comm, MPI_Request* request) {
  note("Isend", count, type);
  return FETCH(PMPI_Isend)(data, count, type, to, tag, comm, request);
}
