// Jobs that hang. Where one rank is the culprit, CULPRIT names it.
#include <unistd.h>

#include <cstdlib>
#include <ctime>

#include "scenario.hpp"

namespace solver {

constexpr int kLarge = 1 << 20;
char data[kLarge];

int culprit() { return std::atoi(std::getenv("CULPRIT")); }

int world_size() {
  int size = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  return size;
}

// Tells the test that the ranks have started, and are about to hang.
void announce(int rank) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) std::fclose(std::fopen(std::getenv("STARTED"), "w"));
}

[[gnu::noinline]] void add_up(MPI_Comm comm) {
  int sum = 1;
  MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
}

void absent(int rank) {
  announce(rank);
  if (rank == culprit()) {
    sleep(100);
    std::puts("woken");
  }
  add_up(MPI_COMM_WORLD);
}

void absent_from_half(int rank) {
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
  MPI_Comm_set_name(half, "half");
  if (rank != culprit()) add_up(half);
}

void wrong_collective(int rank) {
  rank == culprit() ? void(MPI_Barrier(MPI_COMM_SELF)) : add_up(MPI_COMM_WORLD);
  if (rank == culprit()) MPI_Recv(data, 3, MPI_DOUBLE, 0, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void ring_of_sends(int rank) {
  announce(rank);
  MPI_Ssend(data, 8, MPI_BYTE, (rank + 1) % world_size(), 0, MPI_COMM_WORLD);
}

// The first message is no part of the hang, though nobody has asked about it yet.
void one_of_two_sent(int rank) {
  MPI_Request requests[2];
  if (rank == 0) {
    MPI_Irecv(data, 8, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(data + 8, 8, MPI_BYTE, 2, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
  if (rank == 1) MPI_Send(data, 8, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}

void polling(int rank) {
  announce(rank);
  MPI_Request request = MPI_REQUEST_NULL;
  if (rank == 0) MPI_Irecv(data, 8, MPI_BYTE, 1, 3, MPI_COMM_WORLD, &request);
  for (int done = 0; done == 0; usleep(rank * 1000)) {
    rank == 0 ? MPI_Test(&request, &done, MPI_STATUS_IGNORE)
              : MPI_Iprobe(0, 4, MPI_COMM_WORLD, &done, MPI_STATUS_IGNORE);
  }
}

void computing_between_polls(int /*rank*/) {
  int found = 0;
  for (const double end = MPI_Wtime() + 1.5; MPI_Wtime() < end;) {
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    for (const clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 100;) continue;
  }
}

void send_large(int rank) {
  if (rank == 0) MPI_Send(data, kLarge, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  if (rank == 1) MPI_Recv(data, kLarge, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

void growing(int rank) {
  MPI_Bcast(data, 100'000, MPI_BYTE, 0, MPI_COMM_WORLD);
  announce(rank);
  send_large(rank);
  MPI_Barrier(MPI_COMM_WORLD);
}

// The root stops after half of what the other rank expects.
void broadcast_half(int rank) {
  MPI_Bcast(data, rank == 0 ? kLarge / 2 : kLarge, MPI_BYTE, 0, MPI_COMM_WORLD);
  if (rank == 0) pause();
}

void late_partner(int rank) {
  if (rank == 1 && sleep(3) != 0) std::puts("woken");
  send_large(rank);
}

}  // namespace solver

int main(int /*argc*/, char** argv) {
  using namespace solver;
  return run_scenario(argv[1], {{"absent", absent},
                                {"absent_from_half", absent_from_half},
                                {"wrong_collective", wrong_collective},
                                {"ring_of_sends", ring_of_sends},
                                {"one_of_two_sent", one_of_two_sent},
                                {"polling", polling},
                                {"computing_between_polls", computing_between_polls},
                                {"send_large", send_large},
                                {"growing", growing},
                                {"broadcast_half", broadcast_half},
                                {"late_partner", late_partner}});
}
