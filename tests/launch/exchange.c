// Rank 0 sends a checked message to every other rank. Each rank then prints its host.
// Usage: exchange [BYTES [SECONDS_BEFORE_FINALIZE]]
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static unsigned char pattern(int index) { return (unsigned char)(index % 251); }

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank, ranks;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const int bytes = argc > 1 ? atoi(argv[1]) : 10000;
  unsigned char* message = calloc(bytes, 1);

  if (rank == 0) {
    for (int i = 0; i < bytes; i++) message[i] = pattern(i);
    for (int peer = 1; peer < ranks; peer++) {
      MPI_Send(message, bytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    }
  } else {
    MPI_Recv(message, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  int wrong = 0;
  for (int i = 0; i < bytes; i++) wrong += message[i] != pattern(i);

  char host[256];
  gethostname(host, sizeof host);
  printf("rank %d of %d on %s: %d wrong\n", rank, ranks, host, wrong);
  free(message);
  if (argc > 2) {
    MPI_Barrier(MPI_COMM_WORLD);
    sleep(atoi(argv[2]));
  }
  MPI_Finalize();
  return wrong != 0;
}
