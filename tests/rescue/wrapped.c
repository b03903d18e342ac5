// Programs whose own ints wrap, and some that only look as if they did.
#include "scenario.h"

enum { kRanks = 3, kPiece = 1025 << 20 };
static const int kCounts[kRanks] = {kPiece, kPiece, kPiece};
static const size_t kTotal = (size_t)kRanks * kPiece;

// The usual bug: a running sum in an int. Returns the true total.
static size_t sum_in_an_int(const int* counts, int* displacements) {
  size_t sum = 0;
  for (int i = 0; i < kRanks; ++i) {
    displacements[i] = (int)sum;
    sum += counts[i];
  }
  return sum;
}

static int gather_into(unsigned char* all, const unsigned char* mine) {
  int displacements[kRanks];
  sum_in_an_int(kCounts, displacements);
  return MPI_Gatherv(mine, kPiece, MPI_BYTE, all, kCounts, displacements, MPI_BYTE, 0,
                     MPI_COMM_WORLD);
}

static void gather_times(int times) {
  const unsigned char* mine = filled_on(rank, kPiece, rank);
  unsigned char* all = allocate(kTotal);
  for (int i = 0; i < times; ++i) gather_into(all, mine);
  if (rank == 0) verify_pieces(all, kPiece, kRanks);
}

static void gatherv(void) { gather_times(1); }

static void gatherv_twice(void) { gather_times(2); }

static void scatterv(void) {
  int displacements[kRanks];
  unsigned char* all = allocate(sum_in_an_int(kCounts, displacements));
  unsigned char* mine = allocate(kPiece);
  if (rank == 1) fill_pieces(all, kPiece, kRanks);
  MPI_Scatterv(all, kCounts, displacements, MPI_BYTE, mine, kPiece, MPI_BYTE, 1, MPI_COMM_WORLD);
  verify(mine, kPiece, rank);
}

static void allgatherv(void) {
  int displacements[kRanks];
  unsigned char* all = allocate(sum_in_an_int(kCounts, displacements));
  fill(all + (size_t)rank * kPiece, kPiece, rank);
  MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, kCounts, displacements, MPI_BYTE,
                 MPI_COMM_WORLD);
  verify_pieces(all, kPiece, kRanks);
}

// Rank 0's send displacements wrap, and rank 1's receive displacements. The pieces that lie beyond
// the wrap are small, which saves memory and has them travel in the MPI's own Alltoallv.
static void alltoallv(void) {
  static const int counts[kRanks][kRanks] = {{kPiece, kPiece, 1000}, {2000, kPiece, 0}, {1, 99, 7}};
  const int* sent = counts[rank];
  const int due[kRanks] = {counts[0][rank], counts[1][rank], counts[2][rank]};
  int sent_at[kRanks], due_at[kRanks];
  unsigned char* out = allocate(sum_in_an_int(sent, sent_at));
  unsigned char* in = allocate(sum_in_an_int(due, due_at));
  for (int i = 0; i < kRanks; ++i) fill(out + (unsigned)sent_at[i], sent[i], rank * kRanks + i);
  MPI_Alltoallv(out, sent, sent_at, MPI_BYTE, in, due, due_at, MPI_BYTE, MPI_COMM_WORLD);
  for (int i = 0; i < kRanks; ++i) verify(in + (unsigned)due_at[i], due[i], i * kRanks + rank);
}

// Ends the job, because the peers of a failed call may wait for ever.
static void report_class(int error) {
  int class;
  MPI_Error_class(error, &class);
  if (class == MPI_ERR_BUFFER) fail("returned MPI_ERR_BUFFER");
  fail(class == MPI_SUCCESS ? "returned MPI_SUCCESS" : "returned another class");
}

static void gather_and_report(unsigned char* all, const unsigned char* mine) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  const int error = gather_into(all, mine);
  if (rank == 0) report_class(error);
}

static void short_buffer(void) { gather_and_report(allocate(kTotal - MIB), allocate(kPiece)); }

// The whole range is mapped, but only because the send buffer lies in it.
static void overlapping_buffers(void) {
  unsigned char* all = allocate(kTotal);
  gather_and_report(all, all + kTotal - kPiece);
}

// Legal: the receive buffer's address is that of its last piece.
static void negative_displacements(void) {
  enum { kSmall = 100000 };
  const int counts[kRanks] = {kSmall, kSmall, kSmall};
  const int displacements[kRanks] = {-2 * kSmall, -kSmall, 0};
  unsigned char* all = allocate((size_t)kRanks * kSmall);
  MPI_Gatherv(filled_on(rank, kSmall, rank), kSmall, MPI_BYTE, all - displacements[0], counts,
              displacements, MPI_BYTE, 0, MPI_COMM_WORLD);
  if (rank == 0) verify_pieces(all, kSmall, kRanks);
}

static const size_t kLength = 2 * GIB + 12345;  // Negative as an int.

// Not static, so that a backtrace can name it.
void send_a_negative_count(void) {
  int class;
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  if (rank == 1) return;
  MPI_Error_class(MPI_Send(allocate(kLength), (int)kLength, MPI_BYTE, 1, 0, MPI_COMM_WORLD),
                  &class);
  require(class == MPI_ERR_COUNT, "the class is not MPI_ERR_COUNT");
}

static void length_as_count(void) {
  MPI_Status status;
  unsigned char* data = filled_on(0, kLength, 1);
  if (rank == 0) {
    MPI_Send(data, (int)kLength, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(data, (int)kLength, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &status);
    verify_length(&status, kLength);
    verify(data, kLength, 1);
    fill(data, kLength, 2);
  }
  MPI_Bcast(data, (int)kLength, MPI_BYTE, 1, MPI_COMM_WORLD);
  verify(data, kLength, 2);
}

// A count of -1 is a plain bug: no 4 GiB lie behind this buffer.
static void minus_one_as_count(void) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  if (rank == 0) report_class(MPI_Send(allocate(MIB), -1, MPI_BYTE, 1, 0, MPI_COMM_WORLD));
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {
      {"gatherv", kRanks, gatherv},
      {"gatherv-twice", kRanks, gatherv_twice},
      {"scatterv", kRanks, scatterv},
      {"allgatherv", kRanks, allgatherv},
      {"alltoallv", kRanks, alltoallv},
      {"short-buffer", kRanks, short_buffer},
      {"overlapping-buffers", kRanks, overlapping_buffers},
      {"negative-displacements", kRanks, negative_displacements},
      {"negative-count", 2, send_a_negative_count},
      {"length-as-count", 2, length_as_count},
      {"minus-one-as-count", 2, minus_one_as_count},
      {0},
  };
  return run_scenario(argc, argv, scenarios);
}
