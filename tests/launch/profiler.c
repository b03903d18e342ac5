// A profiler that prints the count of each send.
#include <mpi.h>
#include <stdio.h>

int MPI_Send(const void* buffer, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm) {
  printf("profiler saw %d\n", count);
  return PMPI_Send(buffer, count, type, peer, tag, comm);
}
