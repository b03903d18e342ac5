// Jobs of four ranks, each healthy or with one known fault. Those that fail by size are correct
// programs, and the test gives them a transport with a ceiling.
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "scenario.hpp"

namespace solver {

constexpr int kLarge = 1 << 20;
constexpr int kRanks = 4;
char out[kRanks * kLarge];
char in[kRanks * kLarge];
const MPI_Comm world = MPI_COMM_WORLD;

int next(int rank) { return (rank + 1) % kRanks; }
int previous(int rank) { return (rank + kRanks - 1) % kRanks; }

void send(int bytes, int to, int tag = 0, MPI_Comm comm = world) {
  MPI_Send(out, bytes, MPI_BYTE, to, tag, comm);
}

void receive(int bytes, int from, int tag = 0, MPI_Comm comm = world) {
  MPI_Recv(in, bytes, MPI_BYTE, from, tag, comm, MPI_STATUS_IGNORE);
}

void pass(int rank, int bytes) {
  if (rank == 0) send(bytes, 1);
  if (rank == 1) receive(bytes, 0);
}

void add_up(int bytes, MPI_Comm comm = world) {
  MPI_Allreduce(out, in, bytes / 4, MPI_INT, MPI_SUM, comm);
}

void swap_halos(int rank, int bytes, int tag_to_next) {
  MPI_Request requests[4];
  MPI_Irecv(in, bytes, MPI_BYTE, previous(rank), 1, world, &requests[0]);
  MPI_Irecv(in + kLarge, bytes, MPI_BYTE, next(rank), 2, world, &requests[1]);
  MPI_Issend(out, bytes, MPI_BYTE, next(rank), tag_to_next, world, &requests[2]);
  MPI_Issend(out, bytes, MPI_BYTE, previous(rank), 2, world, &requests[3]);
  MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
}

MPI_Win new_window() {
  MPI_Win window = MPI_WIN_NULL;
  void* base = nullptr;
  MPI_Win_allocate(64, 1, MPI_INFO_NULL, world, &base, &window);
  return window;
}

// Healthy.

void busy(int rank) {
  while (true) {
    swap_halos(rank, kLarge, 1);
    add_up(kLarge);
  }
}

// The others have left the first call, which holds nobody up, and wait in the second.
void slow_gather(int rank) {
  const int counts[] = {kLarge, kLarge, kLarge, kLarge};
  const int places[] = {0, kLarge, 2 * kLarge, 3 * kLarge};
  if (rank == 2) pause();
  MPI_Gather(out, 4, MPI_BYTE, in, 4, MPI_BYTE, 0, world);
  MPI_Gatherv(out, kLarge, MPI_BYTE, in, counts, places, MPI_BYTE, 0, world);
}

void slow_root(int rank) {
  if (rank == 0) pause();
  MPI_Bcast(in, kLarge, MPI_BYTE, 0, world);
}

void slow_receiver(int rank) { rank == 0 ? void(pause()) : send(kLarge, 0); }

// Mistakes.

void unsafe_ring(int rank) {
  send(kLarge, next(rank));
  receive(kLarge, previous(rank));
}

void wrong_tag(int rank) {
  if (rank == 0) send(kLarge, 1, 7);
  if (rank == 1) receive(kLarge, 0, 8);
}

template <int Bytes>
void wrong_tag_in_halo(int rank) {
  for (int step = 0; step < 3; ++step) swap_halos(rank, Bytes, rank == 2 && step == 2 ? 9 : 1);
}

void wrong_order(int rank) {
  if (rank == 2) MPI_Bcast(in, kLarge, MPI_BYTE, 0, world);
  add_up(kLarge);
}

void wrong_root(int rank) { MPI_Bcast(in, kLarge, MPI_BYTE, rank == 2 ? 2 : 0, world); }

void wrong_communicator(int rank) {
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Comm_dup(world, &copy);
  MPI_Comm_set_name(copy, "copy");
  add_up(4, rank == 2 ? copy : world);
}

void absent_from_row(int rank) {
  MPI_Comm row = MPI_COMM_NULL;
  MPI_Comm_split(world, rank / 2, rank, &row);
  if (rank == 3) pause();
  add_up(4, row);
}

void one_receive_too_many(int rank) {
  for (int i = 0; i < kRanks && rank == 0; ++i) receive(8, MPI_ANY_SOURCE);
  if (rank != 0) send(8, 0);
}

void skipped_fence(int rank) {
  MPI_Win window = new_window();
  MPI_Win_fence(0, window);
  if (rank != 1) MPI_Win_fence(0, window);
}

void kept_lock(int rank) {
  MPI_Win window = new_window();
  const auto lock_and_write = [window] {
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Put(out, 1, MPI_BYTE, 0, 0, 1, MPI_BYTE, window);
    MPI_Win_flush(0, window);
  };
  if (rank == 1) lock_and_write();
  MPI_Barrier(world);
  if (rank == 2) lock_and_write();
}

void skipped_write(int rank) {
  MPI_File file = MPI_FILE_NULL;
  MPI_File_open(world, "results", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  if (rank != 3) MPI_File_write_at_all(file, 8L * rank, out, 8, MPI_BYTE, MPI_STATUS_IGNORE);
}

void truncation(int rank) {
  if (rank == 0) send(kLarge, 1);
  if (rank == 1) receive(kLarge / 2, 0);
}

template <int Signal>
void lost_peer(int rank) {
  if (rank == 2) {
    sleep(1);
    Signal != 0 ? void(std::raise(Signal)) : std::exit(1);
  }
  add_up(kLarge);
}

// Sizes.

void growing(int rank) {
  for (int bytes = kLarge / 16; bytes <= kLarge; bytes *= 4) pass(rank, bytes);
}

// Only its pieces are known to have passed, and not their sum.
void after_alltoall(int rank) {
  MPI_Alltoall(out, 100'000, MPI_BYTE, in, 100'000, MPI_BYTE, world);
  pass(rank, kLarge);
}

void after_wildcard(int rank) {
  if (rank == 0) send(kLarge / 4, 1);
  if (rank == 1) receive(kLarge / 4, MPI_ANY_SOURCE);
  pass(rank, kLarge);
}

// As the OOM killer does, while the MPI holds its temporaries.
void killed_in_reduction(int /*rank*/) {
  constexpr int kInts = 10 << 20;
  const auto die = [](void* /*in*/, void* /*out*/, int* /*length*/, MPI_Datatype* /*type*/) {
    sleep(2);
    std::raise(SIGKILL);
  };
  MPI_Op op = MPI_OP_NULL;
  MPI_Op_create(die, 1, &op);
  MPI_Allreduce(MPI_IN_PLACE, std::calloc(kInts, sizeof(int)), kInts, MPI_INT, op, world);
}

void large_halo(int rank) { swap_halos(rank, kLarge, 1); }
void large_sum(int /*rank*/) { add_up(kLarge); }

// Tells the test that the ranks have started. Those that get through then wait for the others.
template <void (*Seeded)(int)>
void seeded(int rank) {
  MPI_Barrier(world);
  if (rank == 0) std::fclose(std::fopen("started", "w"));
  Seeded(rank);
  MPI_Barrier(world);
}

}  // namespace solver

int main(int /*argc*/, char** argv) {
  using namespace solver;
  return run_scenario(argv[1], {{"busy", seeded<busy>},
                                {"slow_gather", seeded<slow_gather>},
                                {"slow_root", seeded<slow_root>},
                                {"slow_receiver", seeded<slow_receiver>},
                                {"unsafe_ring", seeded<unsafe_ring>},
                                {"wrong_tag", seeded<wrong_tag>},
                                {"wrong_tag_in_halo", seeded<wrong_tag_in_halo<kLarge>>},
                                {"wrong_tag_in_small_halo", seeded<wrong_tag_in_halo<8>>},
                                {"wrong_order", seeded<wrong_order>},
                                {"wrong_root", seeded<wrong_root>},
                                {"wrong_communicator", seeded<wrong_communicator>},
                                {"absent_from_row", seeded<absent_from_row>},
                                {"one_receive_too_many", seeded<one_receive_too_many>},
                                {"skipped_fence", seeded<skipped_fence>},
                                {"kept_lock", seeded<kept_lock>},
                                {"skipped_write", seeded<skipped_write>},
                                {"truncation", seeded<truncation>},
                                {"killed_peer", seeded<lost_peer<SIGKILL>>},
                                {"exiting_peer", seeded<lost_peer<0>>},
                                {"growing", seeded<growing>},
                                {"after_alltoall", seeded<after_alltoall>},
                                {"after_wildcard", seeded<after_wildcard>},
                                {"killed_in_reduction", seeded<killed_in_reduction>},
                                {"large_halo", seeded<large_halo>},
                                {"large_sum", seeded<large_sum>}});
}
