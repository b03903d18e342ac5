// Moves 2 GiB between two ranks in each call. Arguments: the number of turns, and a pattern that
// selects the work by name. It needs 13 GiB of memory.
#include <fnmatch.h>

#include "sums.h"

// Strided data is runs of 8 KiB, with 128 bytes between them.
enum { kDoubles = 1 << 28, kRun = 1024, kStride = 1040, kSpan = kDoubles / kRun * kStride };

static int turns;
static const char* wanted;
static MPI_Win window;

// The data is two halves, each of `half` items of `type`.
static int half;
static MPI_Datatype type;

static void send(const struct Side* mpi) {
  if (rank == 0) mpi->Send(source, 2 * half, type, 1, 0, MPI_COMM_WORLD);
  if (rank == 1) mpi->Recv(result, 2 * half, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void bcast(const struct Side* mpi) { mpi->Bcast(result, 2 * half, type, 0, MPI_COMM_WORLD); }

static void gather(const struct Side* mpi) {
  mpi->Gather(source, half, type, result, half, type, 0, MPI_COMM_WORLD);
}

static void alltoall(const struct Side* mpi) {
  mpi->Alltoall(source, half, type, result, half, type, MPI_COMM_WORLD);
}

static void put(const struct Side* mpi) {
  if (rank == 0) mpi->Put(source, 2 * half, type, 1, 0, 2 * half, type, window);
  mpi->Win_flush(1, window);
}

static void reduce(const struct Side* mpi) {
  mpi->Reduce(source, result, kDoubles, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
}

static void start_accumulate(const struct Side* mpi) {
  if (rank == 0) {
    mpi->Accumulate(source, kDoubles, MPI_DOUBLE, 1, 0, kDoubles, MPI_DOUBLE, MPI_SUM, window);
  }
}

static void accumulate(const struct Side* mpi) {
  start_accumulate(mpi);
  mpi->Win_flush(1, window);
}

static void accumulate_to_fence(const struct Side* mpi) {
  start_accumulate(mpi);
  MPI_Win_fence(0, window);
}

static int piece_of_loop;

static void allreduce_by_hand(const struct Side* mpi) {
  for (int i = 0; i < kDoubles; i += piece_of_loop) {
    mpi->Allreduce(source + i, result + i, piece_of_loop, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
}

static int is_wanted(const char* name) { return fnmatch(wanted, name, FNM_EXTMATCH) == 0; }

static void contest(const char* call, const char* layout, Work* work) {
  char name[64];
  snprintf(name, sizeof name, "%s%s", call, layout);
  if (is_wanted(name)) compare(name, work, work, turns);
}

static void contest_transfers(const char* layout, int items, MPI_Datatype item) {
  half = items;
  type = item;
  contest("Send", layout, send);
  contest("Bcast", layout, bcast);
  contest("Gather", layout, gather);
  contest("Alltoall", layout, alltoall);
  contest("Put", layout, put);
}

static void contest_allreduce(void) {
  for (int turn = 0; turn < turns / 3; ++turn) {
    measure("Allreduce", allreduce, &sluice);
    measure("Allreduce", allreduce, &bare);
    for (int kib = 16; kib <= 1 << 16; kib *= 4) {
      char name[32];
      snprintf(name, sizeof name, "%d", kib);
      struct Side loop = bare;
      loop.name = name;
      piece_of_loop = kib * 1024 / (int)sizeof(double);
      measure("Allreduce loop", allreduce_by_hand, &loop);
    }
  }
}

static MPI_Datatype strided_half(void) {
  MPI_Datatype runs;
  MPI_Datatype strided;
  MPI_Type_vector(kDoubles / kRun / 2, kRun, kStride, MPI_DOUBLE, &runs);
  MPI_Type_create_resized(runs, 0, kSpan / 2 * sizeof(double), &strided);
  MPI_Type_free(&runs);
  MPI_Type_commit(&strided);
  return strided;
}

int main(int argc, char** argv) {
  turns = (int)strtol(argv[argc - 2], NULL, 10);
  wanted = argv[argc - 1];
  start(MPI_THREAD_SINGLE);
  summed = kDoubles;
  source = doubles(kSpan);
  result = doubles(kSpan);
  MPI_Win_create(result, (MPI_Aint)sizeof(double) * kSpan * rank, sizeof(double), MPI_INFO_NULL,
                 MPI_COMM_WORLD, &window);
  MPI_Win_lock_all(0, window);

  MPI_Datatype strided = strided_half();
  contest_transfers("", kDoubles / 2, MPI_DOUBLE);
  contest_transfers(", strided", 1, strided);
  if (is_wanted("Allreduce")) contest_allreduce();
  contest("Iallreduce", "", iallreduce);
  contest("Reduce", "", reduce);
  // The bare call needs the room.
  free(rank == 0 ? result : source);
  contest("Accumulate", "", accumulate);
  MPI_Win_unlock_all(window);
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_fence(0, window);
  contest("Accumulate", ", fence", accumulate_to_fence);

  MPI_Win_free(&window);
  MPI_Type_free(&strided);
  return MPI_Finalize();
}
