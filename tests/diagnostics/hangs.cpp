// Two ranks that wait for each other in vain.
#include <unistd.h>

#include "scenario.hpp"

namespace solver {

constexpr int kLarge = 1 << 20;
char data[kLarge];

[[gnu::noinline]] void receive_halo(int rank) {
  MPI_Comm grid = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &grid);
  MPI_Comm_set_name(grid, "grid");
  if (rank == 0) MPI_Recv(data, 3, MPI_DOUBLE, 0, 7, grid, MPI_STATUS_IGNORE);
  MPI_Barrier(MPI_COMM_WORLD);
}

void wait_and_fence(int rank) {
  MPI_Win window = MPI_WIN_NULL;
  void* base = nullptr;
  MPI_Win_allocate(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
  MPI_Request requests[2];
  if (rank == 0) {
    MPI_Isend(data + 4, kLarge - 4, MPI_BYTE, 1, 5, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(data, 1, MPI_INT, MPI_ANY_SOURCE, 9, MPI_COMM_WORLD, &requests[1]);
    MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
  }
  MPI_Win_fence(0, window);
  MPI_Win_fence(0, window);
}

void send_large(int rank) {
  if (rank == 0) MPI_Send(data, kLarge, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  if (rank == 1) MPI_Recv(data, kLarge, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

// The root stops after half of what the other rank expects.
void broadcast_half(int rank) {
  MPI_Bcast(data, rank == 0 ? kLarge / 2 : kLarge, MPI_BYTE, 0, MPI_COMM_WORLD);
  if (rank == 0) pause();
}

void late_partner(int rank) {
  MPI_Request barrier = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
  if (rank == 1) sleep(2);
  send_large(rank);
  MPI_Wait(&barrier, MPI_STATUS_IGNORE);
}

}  // namespace solver

int main(int /*argc*/, char** argv) {
  using namespace solver;
  return run_scenario(argv[1], {{"receive_halo", receive_halo},
                                {"wait_and_fence", wait_and_fence},
                                {"send_large", send_large},
                                {"broadcast_half", broadcast_half},
                                {"late_partner", late_partner}});
}
