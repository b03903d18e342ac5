// Times messages that are split, against the same program cut by hand or left whole.
// Usage: split TURNS PIECE WORK... where WORK is NAME:BYTES[:MESSAGES], and a PIECE of 0 cuts
// nothing.
#include <limits.h>

#include "contest.h"

static size_t bytes;
static size_t piece;
static int messages;
static int repeats;
static char* in;
static char* out;
static MPI_Request* requests;
static int posted;
static MPI_Comm ring;

static size_t piece_on(const struct Side* mpi) {
  return mpi == &bare && piece != 0 && piece < bytes ? piece : bytes;
}

// 2 GiB do not fit an int.
#define SPAN(length) \
  (int)((length) > INT_MAX ? (length) / 8 : (length)), (length) > INT_MAX ? MPI_DOUBLE : MPI_BYTE

static void wait_all(const struct Side* mpi) {
  mpi->Waitall(posted, requests, MPI_STATUSES_IGNORE);
  posted = 0;
}

static void post(const struct Side* mpi, int sends, int message, int tag) {
  // With all the pieces of gigabytes in flight, Open MPI takes more memory than the data.
  enum { kWindow = 256 };
  const size_t step = piece_on(mpi);
  for (size_t at = 0; at < bytes; at += step) {
    const size_t length = bytes - at < step ? bytes - at : step;
    if (at > 0 && at / step % kWindow == 0) wait_all(mpi);
    if (sends) {
      mpi->Isend(out + message * bytes + at, SPAN(length), 1 - rank, tag, MPI_COMM_WORLD,
                 &requests[posted++]);
    } else {
      mpi->Irecv(in + message * bytes + at, SPAN(length), 1 - rank, tag, MPI_COMM_WORLD,
                 &requests[posted++]);
    }
  }
}

static void bounce(const struct Side* mpi, size_t sent) {
  for (int sender = 0; sender < 2; ++sender) {
    if (piece_on(mpi) < bytes) {
      post(mpi, sender == rank, 0, 0);
      wait_all(mpi);
    } else if (sender == rank) {
      mpi->Send(out, SPAN(sent), 1 - rank, 0, MPI_COMM_WORLD);
    } else {
      mpi->Recv(in, SPAN(bytes), 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
  }
}

static void round_trip(const struct Side* mpi) { bounce(mpi, bytes); }
static void roomy(const struct Side* mpi) { bounce(mpi, 8); }

static void post_halo(const struct Side* mpi, int tags) {
  for (int i = 0; i < messages; ++i) post(mpi, 0, i, i % tags);
  for (int i = 0; i < messages; ++i) post(mpi, 1, i, i % tags);
}

static void halo(const struct Side* mpi) {
  post_halo(mpi, 30000);
  wait_all(mpi);
}

// One envelope, and as in all these the same payload.
static void identical(const struct Side* mpi) {
  post_halo(mpi, 1);
  wait_all(mpi);
}

// One way, since MPICH has too few requests for 100,000 messages each way cut by hand.
static void stream(const struct Side* mpi) {
  for (int i = 0; i < messages; ++i) post(mpi, rank == 0, i, i % 30000);
  wait_all(mpi);
}

static void one_by_one(const struct Side* mpi) {
  for (int i = 0; i < messages; ++i) post(mpi, rank == 0, i, i % 30000);
  for (int left = posted, index; left > 0; --left)
    mpi->Waitany(posted, requests, &index, MPI_STATUS_IGNORE);
  posted = 0;
}

static void one_way(const struct Side* mpi) {
  for (int i = 0; i < messages; ++i) {
    rank == 0 ? mpi->Send(out, SPAN(bytes), 1, 0, MPI_COMM_WORLD)
              : mpi->Recv(in, SPAN(bytes), 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
}

static void flood(const struct Side* mpi) {
  for (int i = 0; i < messages && rank == 0; ++i) post(mpi, 1, i, 0);
  for (size_t at = 0; at < messages * bytes && rank == 1;) {
    MPI_Status status;
    int length;
    mpi->Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &length);
    mpi->Recv(in + at, length, MPI_BYTE, status.MPI_SOURCE, status.MPI_TAG, MPI_COMM_WORLD,
              MPI_STATUS_IGNORE);
    at += length;
  }
  wait_all(mpi);
}

static void alltoall(const struct Side* mpi) {
  mpi->Alltoall(out, SPAN(bytes), in, SPAN(bytes), MPI_COMM_WORLD);
}
static void neighbor(const struct Side* mpi) {
  mpi->Neighbor_alltoall(out, SPAN(bytes), in, SPAN(bytes), ring);
}

static Work* chosen;

static void repeated(const struct Side* mpi) {
  for (int i = 0; i < repeats; ++i) chosen(mpi);
}

static void contend(const char* work, int turns) {
#define NAMED(function) \
  { #function, function }
  static const struct {
    const char* name;
    Work* work;
  } kWorks[] = {NAMED(round_trip), NAMED(roomy), NAMED(halo),     NAMED(identical), NAMED(stream),
                NAMED(one_by_one), NAMED(flood), NAMED(alltoall), NAMED(neighbor),  NAMED(one_way)};
  char name[32];
  messages = 1;
  sscanf(work, "%31[^:]:%zu:%d", name, &bytes, &messages);
  for (size_t i = 0; i < sizeof kWorks / sizeof *kWorks; ++i) {
    if (strcmp(name, kWorks[i].name) == 0) chosen = kWorks[i].work;
  }
  const size_t room = bytes * (chosen == alltoall || chosen == neighbor ? 2 : messages);
  in = (char*)doubles(room / 8 + 1);
  out = (char*)doubles(room / 8 + 1);
  requests = malloc(2 * sizeof(MPI_Request) * messages * (bytes / piece_on(&bare) + 1));
  chosen(&sluice);
  chosen(&bare);
  const double began = MPI_Wtime();
  chosen(&bare);
  double once = MPI_Wtime() - began;
  bare.Allreduce(MPI_IN_PLACE, &once, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  repeats = (int)(0.005 / once) + 1;
  report(work, "both", "repeats", repeats);
  compare(work, repeated, repeated, turns);
  free(in);
  free(out);
  free(requests);
}

int main(int argc, char** argv) {
  start(MPI_THREAD_SINGLE);
  const int two = 2;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &two, &(int){1}, 0, &ring);
  piece = strtoull(argv[2], NULL, 10);
  for (int i = 3; i < argc; ++i) contend(argv[i], atoi(argv[1]));
  MPI_Comm_free(&ring);
  return MPI_Finalize();
}
