// Collectives on host memory whose pieces are small, but weigh much among 32 ranks.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

// In ints. All the pieces of the Gather together are above the staging limit.
enum { kAlltoall = 512, kNeighbour = 4096, kGather = 66000 };

static int rank;
static int size;

static int* filled(int count, int value) {
  int* const data = malloc(count * sizeof *data);
  for (int i = 0; i < count; ++i) data[i] = value;
  return data;
}

static void expect_piece(const int* pieces, int count, int index, int sender) {
  for (int i = 0; i < count; ++i) {
    if (pieces[index * count + i] != sender) {
      fprintf(stderr, "rank %d has wrong data from rank %d\n", rank, sender);
      exit(1);
    }
  }
}

int main(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  int* const out = filled(kGather + size * kAlltoall, rank);
  int* const in = filled(size * (rank == 0 ? kGather : kNeighbour), -1);

  MPI_Alltoall(out, kAlltoall, MPI_INT, in, kAlltoall, MPI_INT, MPI_COMM_WORLD);
  for (int peer = 0; peer < size; ++peer) expect_piece(in, kAlltoall, peer, peer);

  MPI_Gather(out, kGather, MPI_INT, in, kGather, MPI_INT, 0, MPI_COMM_WORLD);
  for (int peer = 0; peer < size && rank == 0; ++peer) expect_piece(in, kGather, peer, peer);

  const int is_periodic = 1;
  MPI_Comm ring = MPI_COMM_NULL;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &size, &is_periodic, 0, &ring);
  MPI_Neighbor_alltoall(out, kNeighbour, MPI_INT, in, kNeighbour, MPI_INT, ring);
  expect_piece(in, kNeighbour, 0, (rank + size - 1) % size);
  expect_piece(in, kNeighbour, 1, (rank + 1) % size);

  MPI_Comm_free(&ring);
  free(in);
  free(out);
  return MPI_Finalize();
}
