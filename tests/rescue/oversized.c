// Correct programs that overflow an int inside some MPIs, or exceed a transport's ceiling.
#include "scenario.h"

enum { kPiece = 1025 << 20, kWords = 2049 * MIB / 8 };
static const size_t kLarge = 2049 * MIB;  // kWords of MPI_UINT64_T.

static void scatter(void) {
  unsigned char* all = allocate((size_t)3 * kPiece);
  unsigned char* mine = allocate(kPiece);
  if (rank == 1) fill_pieces(all, kPiece, 3);
  MPI_Scatter(all, kPiece, MPI_BYTE, mine, kPiece, MPI_BYTE, 1, MPI_COMM_WORLD);
  verify(mine, kPiece, rank);
}

static void allgather(void) {
  unsigned char* all = allocate((size_t)2 * kPiece);
  MPI_Allgather(filled_on(rank, kPiece, rank), kPiece, MPI_BYTE, all, kPiece, MPI_BYTE,
                MPI_COMM_WORLD);
  verify_pieces(all, kPiece, 2);
}

static void bcast(void) {
  unsigned char* data = filled_on(0, kLarge, 0);
  MPI_Bcast(data, kWords, MPI_UINT64_T, 0, MPI_COMM_WORLD);
  verify(data, kLarge, 0);
}

static void ibcast(void) {
  MPI_Request request;
  unsigned char* data = filled_on(0, kLarge, 0);
  MPI_Ibcast(data, kWords, MPI_UINT64_T, 0, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  verify(data, kLarge, 0);
}

static void allreduce(void) {
  unsigned char* data = allocate(kLarge);
  fill_share(data, kLarge, 0);
  MPI_Allreduce(MPI_IN_PLACE, data, kWords, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  verify(data, kLarge, 0);
}

static void reduce_scatter_block(void) {
  unsigned char* all = allocate((size_t)2 * kPiece);
  unsigned char* mine = allocate(kPiece);
  fill_share(all, kPiece, 0);
  fill_share(all + kPiece, kPiece, 1);
  MPI_Reduce_scatter_block(all, mine, kPiece, MPI_BYTE, MPI_BXOR, MPI_COMM_WORLD);
  verify(mine, kPiece, rank);
}

static void sendrecv_replace(void) {
  MPI_Status status;
  const int peer = 1 - rank;
  unsigned char* data = filled_on(rank, kLarge, rank);
  MPI_Sendrecv_replace(data, kWords, MPI_UINT64_T, peer, 0, peer, 0, MPI_COMM_WORLD, &status);
  verify(data, kLarge, peer);
}

static void accumulate(void) {
  MPI_Win window;
  unsigned char* data = allocate(kLarge);
  fill_share(data, kLarge, 0);
  MPI_Win_create(data, rank == 1 ? (MPI_Aint)kLarge : 0, 8, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  if (rank == 0) {
    MPI_Accumulate(data, kWords, MPI_UINT64_T, 1, 0, kWords, MPI_UINT64_T, MPI_SUM, window);
  }
  MPI_Win_fence(0, window);
  if (rank == 1) verify(data, kLarge, 0);
  MPI_Win_free(&window);
}

static MPI_Datatype giant_type(void) {
  MPI_Datatype type;
  MPI_Type_contiguous(kWords, MPI_UINT64_T, &type);
  MPI_Type_commit(&type);
  return type;
}

static void giant_send(void) {
  MPI_Status status;
  MPI_Datatype type = giant_type();
  unsigned char* data = filled_on(0, kLarge, 0);
  if (rank == 0) {
    MPI_Send(data, 1, type, 1, 0, MPI_COMM_WORLD);
  } else {
    int count;
    MPI_Recv(data, 1, type, 0, 0, MPI_COMM_WORLD, &status);
    MPI_Get_count(&status, type, &count);
    require(count == 1, "wrong count in the status");
    verify(data, kLarge, 0);
  }
  MPI_Type_free(&type);
}

static void giant_gatherv(void) {
  const int counts[] = {1, 1};
  const int displacements[] = {0, 1};
  MPI_Datatype type = giant_type();
  unsigned char* data = allocate(2 * kLarge);
  fill(data, kLarge, rank);
  if (rank == 0) {
    MPI_Gatherv(MPI_IN_PLACE, 1, type, data, counts, displacements, type, 0, MPI_COMM_WORLD);
    verify_pieces(data, kLarge, 2);
  } else {
    MPI_Gatherv(data, 1, type, NULL, NULL, NULL, type, 0, MPI_COMM_WORLD);
  }
  MPI_Type_free(&type);
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {
      {"scatter", 3, scatter},
      {"allgather", 2, allgather},
      {"bcast", 2, bcast},
      {"ibcast", 2, ibcast},
      {"allreduce", 2, allreduce},
      {"reduce-scatter-block", 2, reduce_scatter_block},
      {"sendrecv-replace", 2, sendrecv_replace},
      {"accumulate", 2, accumulate},
      {"giant-send", 2, giant_send},
      {"giant-gatherv", 2, giant_gatherv},
      {0},
  };
  return run_scenario(argc, argv, scenarios);
}
