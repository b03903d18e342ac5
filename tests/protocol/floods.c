// Rank 0 makes far more calls than the period of SLUICE_PACE, to a rank that has yet to receive
// any.
#include "../faults/flags.h"

enum { kCalls = 200 };

static int word;
static MPI_Win window;

// Bare, these calls are all eager, so the first rank gets through while the second stands by.
static void flood(void (*call)(void)) {
  if (rank == 1) {
    while (!is_raised("started")) linger_in_mpi();
    for (int i = 0; i < 3 && !is_raised("finished"); ++i) linger_in_mpi();
    while (getenv("SLUICE_PACE") == NULL && !is_raised("finished")) linger_in_mpi();
    puts(is_raised("finished") ? "ran ahead" : "held back");
  }
  for (int i = 0; i < kCalls; ++i) {
    if (rank == 0) word = i;
    call();
    EXPECT(word == i);
    if (rank == 0 && i == 0) raise_flag("started");
  }
  if (rank == 0) raise_flag("finished");
}

static void send_one(void) {
  if (rank == 0) MPI_Send(&word, 1, MPI_INT, 1, 0, WORLD);
  if (rank == 1) MPI_Recv(&word, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
}

static void isend_one(void) {
  MPI_Request request;
  if (rank == 0) MPI_Isend(&word, 1, MPI_INT, 1, 0, WORLD, &request);
  if (rank == 1) MPI_Irecv(&word, 1, MPI_INT, 0, 0, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void broadcast_one(void) { MPI_Bcast(&word, 1, MPI_INT, 0, WORLD); }

static void sends(void) { flood(send_one); }
static void isends(void) { flood(isend_one); }
static void broadcasts(void) { flood(broadcast_one); }

// Between fences a flush would be an error.
static void puts_in_both_kinds_of_epoch(void) {
  int* exposed;
  MPI_Win_allocate(kCalls * sizeof word, sizeof word, MPI_INFO_NULL, WORLD, &exposed, &window);
  word = 7;
  MPI_Win_lock_all(0, window);
  for (int i = 0; i < kCalls; ++i) MPI_Put(&word, 1, MPI_INT, 1 - rank, i, 1, MPI_INT, window);
  MPI_Win_unlock_all(window);
  MPI_Win_fence(0, window);
  for (int i = 0; i < kCalls; ++i) MPI_Put(&word, 1, MPI_INT, 1 - rank, i, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  EXPECT(exposed[kCalls - 1] == word);
  MPI_Win_free(&window);
}

int main(int argc, char** argv) {
  const struct Scenario scenarios[] = {SCENARIO(sends), SCENARIO(isends), SCENARIO(broadcasts),
                                       SCENARIO(puts_in_both_kinds_of_epoch)};
  start();
  const int status = RUN(argv[argc - 1], scenarios);
  MPI_Finalize();
  return status;
}
