// Correct calls whose messages are longer than the $CEILING bytes that the network carries.
#include "scenario.h"

static size_t above_ceiling(size_t times) {
  const char* ceiling = getenv("CEILING");
  require(ceiling != NULL, "set CEILING");
  return times * strtoull(ceiling, NULL, 10) + 8000;
}

static void send(void) {
  const size_t size = above_ceiling(1);
  unsigned char* data = filled_on(0, size, 1);
  if (rank == 0) {
    MPI_Send(data, (int)(size / 8), MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(data, (int)(size / 8), MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    verify(data, size, 1);
  }
}

static void bcast(void) {
  const size_t size = above_ceiling(2);
  unsigned char* data = filled_on(0, size, 2);
  MPI_Bcast(data, (int)size, MPI_BYTE, 0, MPI_COMM_WORLD);
  verify(data, size, 2);
}

// The MPI sends half of the vector at a time.
static void allreduce(void) {
  const size_t size = above_ceiling(2);
  unsigned char* data = allocate(size);
  fill_share(data, size, 3);
  MPI_Allreduce(MPI_IN_PLACE, data, (int)(size / 8), MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  verify(data, size, 3);
}

static void alltoallv(void) {
  const size_t piece = above_ceiling(1);
  const int counts[] = {(int)piece, (int)piece}, displacements[] = {0, (int)piece};
  unsigned char *out = allocate(2 * piece), *in = allocate(2 * piece);
  for (int i = 0; i < 2; ++i) fill(out + i * piece, piece, rank);
  MPI_Alltoallv(out, counts, displacements, MPI_BYTE, in, counts, displacements, MPI_BYTE,
                MPI_COMM_WORLD);
  verify_pieces(in, piece, 2);
}

static void put(void) {
  const size_t size = above_ceiling(1);
  unsigned char* data = filled_on(0, size, 4);
  MPI_Win window;
  MPI_Win_create(data, (MPI_Aint)size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  if (rank == 0) MPI_Put(data, (int)size, MPI_BYTE, 1, 0, (int)size, MPI_BYTE, window);
  MPI_Win_fence(0, window);
  verify(data, size, 4);
  MPI_Win_free(&window);
}

static void all(void) {
  send();
  bcast();
  allreduce();
  alltoallv();
  put();
}

// Calls in which Sluice has the ranks confer if the user has lowered the limit.
static void small(void) {
  MPI_Win window;
  MPI_File file;
  MPI_Win_create(&rank, sizeof rank, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_free(&window);
  MPI_File_open(MPI_COMM_WORLD, "small", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  MPI_File_write_ordered(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {
      {"send", 2, send},
      {"bcast", 2, bcast},
      {"allreduce", 2, allreduce},
      {"alltoallv", 2, alltoallv},
      {"put", 2, put},
      {"all", 2, all},
      {"small", 2, small},
      {0},
  };
  return run_scenario(argc, argv, scenarios);
}
