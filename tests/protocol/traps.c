// What the pairing of heads and tails has to get right, and calls that have to stay the MPI's own.
#include "../harmless/scenario.h"

enum { kLarge = 5000 };

static void receive_and_check(int size, int tag, int seed) {
  char* room = malloc(2L * size);
  MPI_Status status;
  int length;
  EXPECT(MPI_Recv(room, 2 * size, MPI_BYTE, 0, tag, WORLD, &status) == MPI_SUCCESS);
  MPI_Get_count(&status, MPI_BYTE, &length);
  EXPECT(length == size && holds(room, size, seed));
  free(room);
}

// Those of heads are among them.
static void every_length_near_the_limit(void) {
  start();
  for (int size = 150; size < 300; ++size) {
    char* data = filled(size, size);
    if (rank == 0)
      MPI_Send(data, size, MPI_BYTE, 1, 0, WORLD), MPI_Send(data, size, MPI_BYTE, 1, 0, WORLD);
    if (rank == 0) continue;
    MPI_Status status;
    int length;
    receive_and_check(size, 0, size);
    MPI_Probe(0, 0, WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &length);
    MPI_Recv(memset(data, 0, size), length, MPI_BYTE, 0, 0, WORLD, &status);
    EXPECT(length == size && holds(data, size, size));
  }
  MPI_Finalize();
}

// More of them than there are lengths of heads.
static void many_truncations(void) {
  char small[8];
  start();
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  for (int i = 0; i <= 40; ++i) {
    if (rank == 0) MPI_Send(filled(kLarge + i, i), kLarge + i, MPI_BYTE, 1, 0, WORLD);
    if (rank == 1 && i < 40)
      EXPECT(error_class(MPI_Recv(small, 8, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE)) ==
             MPI_ERR_TRUNCATE);
  }
  if (rank == 1) receive_and_check(kLarge + 40, 0, 40);
  MPI_Finalize();
}

// The program has yet to hear of the truncation when the next head comes.
static void unnoticed_truncation(void) {
  char small[8];
  MPI_Request request;
  start();
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  if (rank == 0) {
    MPI_Isend(filled(kLarge, 1), kLarge, MPI_BYTE, 1, 0, WORLD, &request);
    MPI_Send(filled(kLarge, 2), kLarge, MPI_BYTE, 1, 0, WORLD);
  } else {
    MPI_Irecv(small, 8, MPI_BYTE, 0, 0, WORLD, &request);
    receive_and_check(kLarge, 0, 2);
  }
  EXPECT(error_class(MPI_Wait(&request, MPI_STATUS_IGNORE)) ==
         (rank == 0 ? MPI_SUCCESS : MPI_ERR_TRUNCATE));
  MPI_Finalize();
}

// A short and a long message wait for their receives while the other slots are used again and
// again.
static void late_receives(void) {
  enum { kShort = 600, kLong = 400000 };
  MPI_Request requests[2];
  start();
  if (rank == 0) MPI_Isend(filled(kShort, 1), kShort, MPI_BYTE, 1, 1, WORLD, &requests[0]);
  if (rank == 0) MPI_Isend(filled(kLong, 2), kLong, MPI_BYTE, 1, 2, WORLD, &requests[1]);
  for (int i = 0; i < 200; ++i) {
    rank == 0 ? (void)MPI_Send(filled(kLarge, i), kLarge, MPI_BYTE, 1, 0, WORLD)
              : receive_and_check(kLarge, 0, i);
  }
  if (rank == 0) MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  if (rank == 1) receive_and_check(kLong, 2, 2), receive_and_check(kShort, 1, 1);
  MPI_Finalize();
}

// Both ranks send before they receive, which works only while the MPI buffers the messages.
static void unsafe_exchange(void) {
  enum { kMessages = 40, kSize = 2000 };
  start();
  for (int i = 0; i < kMessages; ++i)
    MPI_Send(filled(kSize, i), kSize, MPI_BYTE, 1 - rank, 0, WORLD);
  for (int i = 0; i < kMessages; ++i) {
    char room[kSize];
    MPI_Recv(room, kSize, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    EXPECT(holds(room, kSize, i));
  }
  MPI_Finalize();
}

// Far more are pending than there are slots, each of its own length, and every third is lost.
static void probes_among_truncated_markers(void) {
  enum { kMessages = 150 };
  MPI_Request requests[kMessages];
  start();
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  for (int i = 0; i < kMessages && rank == 0; ++i)
    MPI_Isend(filled(kLarge + i, i), kLarge + i, MPI_BYTE, 1, 0, WORLD, &requests[i]);
  MPI_Barrier(WORLD);
  for (int i = 0; i < kMessages && rank == 1; ++i) {
    char small[8];
    MPI_Status status;
    int length;
    MPI_Probe(0, 0, WORLD, &status);
    MPI_Get_count(&status, MPI_BYTE, &length);
    EXPECT(length == kLarge + i);
    if (i % 3 != 0) {
      receive_and_check(length, 0, i);
    } else {
      EXPECT(error_class(MPI_Recv(small, 8, MPI_BYTE, 0, 0, WORLD, &status)) == MPI_ERR_TRUNCATE);
    }
  }
  if (rank == 0) MPI_Waitall(kMessages, requests, MPI_STATUSES_IGNORE);
  MPI_Finalize();
}

static void thousands_in_reverse(void) {
  enum { kMessages = 6000, kSize = 700 };
  static MPI_Request requests[kMessages];
  start();
  for (int i = 0; i < kMessages; ++i) {
    if (rank == 0) MPI_Issend(filled(kSize, i), kSize, MPI_BYTE, 1, i, WORLD, &requests[i]);
    if (rank == 1) receive_and_check(kSize, kMessages - 1 - i, kMessages - 1 - i);
  }
  for (int left = rank == 0 ? kMessages : 0, index; left > 0; --left)
    MPI_Waitany(kMessages, requests, &index, MPI_STATUS_IGNORE);
  MPI_Finalize();
}

// Each piece is below a limit of 32 KiB, and all of them together are far above it.
static void pieces_among_many_ranks(void) {
  enum { kPiece = 16384 };
  MPI_Comm ring;
  start();
  char* out = filled((size_t)kPiece * ranks, 0);
  char* in = malloc((size_t)kPiece * ranks);
  MPI_Cart_create(WORLD, 1, &ranks, &(int){1}, 0, &ring);
  MPI_Neighbor_alltoall(out, kPiece, MPI_BYTE, in, kPiece, MPI_BYTE, ring);
  EXPECT(holds(in + kPiece, kPiece, 0));
  if (getenv("SLUICE_GPU_LIMIT") != NULL) {
    MPI_Alltoall(out, kPiece, MPI_BYTE, in, kPiece, MPI_BYTE, WORLD);
    MPI_Allgather(out, kPiece, MPI_BYTE, in, kPiece, MPI_BYTE, WORLD);
    MPI_Bcast(out, kPiece * ranks, MPI_BYTE, 0, WORLD);
    EXPECT(holds(in + kPiece, kPiece, 0));
  }
  MPI_Barrier(WORLD);
  MPI_Finalize();
}

int main(int argc, char** argv) {
  static const struct Scenario kAll[] = {SCENARIO(every_length_near_the_limit),
                                         SCENARIO(many_truncations),
                                         SCENARIO(unnoticed_truncation),
                                         SCENARIO(late_receives),
                                         SCENARIO(thousands_in_reverse),
                                         SCENARIO(pieces_among_many_ranks),
                                         SCENARIO(unsafe_exchange),
                                         SCENARIO(probes_among_truncated_markers)};
  return RUN(argv[argc - 1], kAll);
}
