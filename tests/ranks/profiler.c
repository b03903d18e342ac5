// A PMPI profiler such as a site might preload, in front of Sluice.
#include <mpi.h>
#include <stdio.h>

int MPI_Send(const void* buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  printf("profiler: MPI_Send of %d\n", count);
  return PMPI_Send(buffer, count, type, to, tag, comm);
}

// Sluice's own chunks would show up here if it sent them through the MPI_ names.
int MPI_Isend(const void* buffer, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request* request) {
  printf("profiler: MPI_Isend of %d\n", count);
  return PMPI_Isend(buffer, count, type, to, tag, comm, request);
}
