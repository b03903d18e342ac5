// Work on two ranks at a limit of 32 KiB. Its argument is the number of turns.
#include "contest.h"

enum { kChunk = (32 << 10) / sizeof(double), kMiB = (1 << 20) / sizeof(double), kWindow = 64 };

static double* data;
static MPI_Win window;
static int count;
static MPI_Datatype type;

static void send(const struct Side* mpi) {
  if (rank == 0) mpi->Send(data, count, type, 1, 0, MPI_COMM_WORLD);
  if (rank == 1) mpi->Recv(data, count, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void send_by_hand(const struct Side* mpi) {
  MPI_Request requests[kWindow];
  for (int chunk = 0; chunk < count / kChunk; ++chunk) {
    MPI_Request* request = &requests[chunk % kWindow];
    double* piece = data + (size_t)chunk * kChunk;
    if (chunk >= kWindow) mpi->Wait(request, MPI_STATUS_IGNORE);
    if (rank == 0) mpi->Isend(piece, kChunk, type, 1, 0, MPI_COMM_WORLD, request);
    if (rank == 1) mpi->Irecv(piece, kChunk, type, 0, 0, MPI_COMM_WORLD, request);
  }
  mpi->Waitall(kWindow, requests, MPI_STATUSES_IGNORE);
}

static void put(const struct Side* mpi) {
  if (rank == 0) mpi->Put(data, count, type, 1, 0, count, type, window);
  mpi->Win_flush(1, window);
}

static void put_by_hand(const struct Side* mpi) {
  for (int first = 0; first < count && rank == 0; first += kChunk) {
    mpi->Put(data + first, kChunk, type, 1, first, kChunk, type, window);
    if ((first / kChunk + 1) % kWindow == 0) mpi->Win_flush(1, window);
  }
}

// Each turn has a new type, so that its time includes that of decoding it.
static void send_blocks(const char* name, int blocks) {
  int* lengths = calloc(blocks, sizeof *lengths);
  int* starts = calloc(blocks, sizeof *starts);
  for (int i = 0; i < blocks; ++i) {
    lengths[i] = 1 + i % 13;
    starts[i] = 16 * i + i % 3;
  }
  count = 1;
  MPI_Type_indexed(blocks, lengths, starts, MPI_DOUBLE, &type);
  MPI_Type_commit(&type);
  measure(name, send, &sluice);
  MPI_Type_free(&type);
  free(lengths);
  free(starts);
}

static void send_mib(const char* name, int mib) {
  count = mib * kMiB;
  type = MPI_DOUBLE;
  measure(name, send, &sluice);
}

int main(int argc, char** argv) {
  if (argc != 2) return EXIT_FAILURE;
  const int turns = (int)strtol(argv[1], NULL, 10);
  start(MPI_THREAD_SINGLE);
  count = 256 * kMiB;
  type = MPI_DOUBLE;
  data = doubles((size_t)1000 * kMiB);
  MPI_Win_create(data, (MPI_Aint)sizeof *data * count, sizeof *data, MPI_INFO_NULL, MPI_COMM_WORLD,
                 &window);
  MPI_Win_lock_all(0, window);
  compare("Send", send, send_by_hand, turns);
  compare("Put", put, put_by_hand, turns);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  for (int turn = 0; turn < turns; ++turn) {
    send_mib("3,200 chunks", 100);
    send_mib("32,000 chunks", 1000);
    send_blocks("100,000 blocks", 100000);
    send_blocks("1,000,000 blocks", 1000000);
  }
  return MPI_Finalize();
}
