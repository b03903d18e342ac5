// MPI 4's large-count calls. On an MPI 3 library, Sluice declares and supplies them.
#include "scenario.h"

#if MPI_VERSION < 4
#include <sluice/large_count.h>
#endif

static void send_and_bcast(void) {
  const MPI_Count length = 2 * GIB + 12345;
  unsigned char* data = filled_on(0, length, 1);
  if (rank == 0) {
    MPI_Send_c(data, length, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  } else {
    MPI_Status status;
    MPI_Count count;
    MPI_Probe(0, 0, MPI_COMM_WORLD, &status);
    MPI_Get_count_c(&status, MPI_BYTE, &count);
    require(count == length, "wrong count in the status");
    MPI_Recv_c(data, count, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    verify(data, length, 1);
    fill(data, length, 2);
  }
  MPI_Bcast_c(data, length, MPI_BYTE, 1, MPI_COMM_WORLD);
  verify(data, length, 2);
}

// The displacements were summed in 32 bits and then widened, as NumPy's int32 does.
static void sign_extended_gatherv(void) {
  const MPI_Count piece = 1025 * MIB;
  const MPI_Count counts[] = {piece, piece, piece};
  const MPI_Aint displacements[] = {0, piece, (int32_t)(2 * piece)};
  unsigned char* all = allocate(3 * piece);
  MPI_Gatherv_c(filled_on(rank, piece, rank), piece, MPI_BYTE, all, counts, displacements, MPI_BYTE,
                0, MPI_COMM_WORLD);
  if (rank == 0) verify_pieces(all, piece, 3);
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {
      {"send-and-bcast", 2, send_and_bcast},
      {"sign-extended-gatherv", 3, sign_extended_gatherv},
      {0},
  };
  return run_scenario(argc, argv, scenarios);
}
