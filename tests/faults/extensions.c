// Open MPI 4's persistent collectives, which it names MPIX_. Each must give what its blocking form
// gives, at each start.
#include "flags.h"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

#ifdef OMPI_HAVE_MPI_EXT_PCOLLREQ
enum { kRanks = 3, kInts = kLimit, kAll = kRanks * kInts };

static int sent[kAll];
static int got[kAll];
static int due[kAll];

static void prepare(int turn) {
  for (int i = 0; i < kAll; ++i) {
    sent[i] = i * kRanks + rank + turn;
    got[i] = -sent[i];
  }
}

static void start_and_compare(MPI_Request* request, int turn, const char* name) {
  memcpy(due, got, sizeof due);
  prepare(turn);
  MPI_Start(request);
  MPI_Wait(request, MPI_STATUS_IGNORE);
  // Exscan leaves the first rank's buffer undefined.
  if (memcmp(due, got, sizeof due) != 0 && (rank != 0 || strcmp(name, "Exscan") != 0)) {
    fail(__LINE__, name);
  }
}

#define COMPARE(name, ...)                                    \
  do {                                                        \
    MPI_Request request = MPI_REQUEST_NULL;                   \
    MPIX_##name##_init(__VA_ARGS__, MPI_INFO_NULL, &request); \
    for (int turn = 0; turn < 2; ++turn) {                    \
      prepare(turn);                                          \
      MPI_##name(__VA_ARGS__);                                \
      start_and_compare(&request, turn, #name);               \
    }                                                         \
    MPI_Request_free(&request);                               \
  } while (0)

static void every_one(void) {
  const int counts[] = {kInts, kInts, kInts};
  const int places[] = {2 * kInts, 0, kInts};
  const int bytes[] = {8 * kInts, 0, 4 * kInts};
  const MPI_Aint wide_bytes[] = {8L * kInts, 0};
  const MPI_Datatype types[] = {MPI_INT, MPI_INT, MPI_INT};
  const int is_periodic = 1;
  MPI_Comm ring = MPI_COMM_NULL;
  MPI_Cart_create(WORLD, 1, &ranks, &is_periodic, 0, &ring);

  COMPARE(Barrier, WORLD);
  COMPARE(Bcast, got, kInts, MPI_INT, 1, WORLD);
  COMPARE(Gather, sent, kInts, MPI_INT, got, kInts, MPI_INT, 1, WORLD);
  COMPARE(Gatherv, sent, kInts, MPI_INT, got, counts, places, MPI_INT, 1, WORLD);
  COMPARE(Scatter, sent, kInts, MPI_INT, got, kInts, MPI_INT, 1, WORLD);
  COMPARE(Scatterv, sent, counts, places, MPI_INT, got, kInts, MPI_INT, 1, WORLD);
  COMPARE(Allgather, sent, kInts, MPI_INT, got, kInts, MPI_INT, WORLD);
  COMPARE(Allgatherv, sent, kInts, MPI_INT, got, counts, places, MPI_INT, WORLD);
  COMPARE(Alltoall, sent, kInts, MPI_INT, got, kInts, MPI_INT, WORLD);
  COMPARE(Alltoallv, sent, counts, places, MPI_INT, got, counts, places, MPI_INT, WORLD);
  COMPARE(Alltoallw, sent, counts, bytes, types, got, counts, bytes, types, WORLD);
  COMPARE(Reduce, sent, got, kInts, MPI_INT, MPI_SUM, 1, WORLD);
  COMPARE(Allreduce, sent, got, kInts, MPI_INT, MPI_SUM, WORLD);
  COMPARE(Reduce_scatter, sent, got, counts, MPI_INT, MPI_SUM, WORLD);
  COMPARE(Reduce_scatter_block, sent, got, kInts, MPI_INT, MPI_SUM, WORLD);
  COMPARE(Scan, sent, got, kInts, MPI_INT, MPI_SUM, WORLD);
  COMPARE(Exscan, sent, got, kInts, MPI_INT, MPI_SUM, WORLD);
  COMPARE(Neighbor_allgather, sent, kInts, MPI_INT, got, kInts, MPI_INT, ring);
  COMPARE(Neighbor_allgatherv, sent, kInts, MPI_INT, got, counts, places, MPI_INT, ring);
  COMPARE(Neighbor_alltoall, sent, kInts, MPI_INT, got, kInts, MPI_INT, ring);
  COMPARE(Neighbor_alltoallv, sent, counts, places, MPI_INT, got, counts, places, MPI_INT, ring);
  COMPARE(Neighbor_alltoallw, sent, counts, wide_bytes, types, got, counts, wide_bytes, types,
          ring);
  MPI_Comm_free(&ring);
}

int main(int argc, char** argv) {
  const struct Scenario scenarios[] = {SCENARIO(every_one)};
  start();
  const int status = RUN(argv[argc - 1], scenarios);
  MPI_Finalize();
  return status;
}
#endif
