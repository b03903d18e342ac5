// Little may be sent before its receiver has asked for it.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>

#include "flags.h"

// The calls that this rank has made to move data, as tests/transport counts them.
static int64_t transport_calls(void) {
  struct Totals {
    int64_t calls, largest;
  } (*totals)(void) = dlsym(RTLD_DEFAULT, "transport_totals");
  EXPECT(totals != NULL);
  return totals().calls;
}

// Each message may cost its head and a word about it. All the rest shares one small budget.
static void unasked_calls(void) {
  enum { kMessages = 20, kSize = 256 * kLimit, kBudget = 64 };
  if (rank == 0) {
    MPI_Request requests[kMessages];
    const int64_t before = transport_calls();
    for (int i = 0; i < kMessages; ++i) requests[i] = start_filled(kSize, i, 1, 0);
    for (int i = 0, is_done = 0; i < 200; ++i, usleep(1000)) {
      MPI_Request_get_status(requests[i % kMessages], &is_done, MPI_STATUS_IGNORE);
    }
    const int64_t calls = transport_calls() - before;
    EXPECT(calls >= kMessages && calls <= 2 * kMessages + kBudget);
    raise_flag("counted");
    wait_for_all(kMessages, requests);
  } else {
    while (!is_raised("counted")) linger_in_mpi();
    for (int i = 0; i < kMessages; ++i) receive_filled(kSize, i, 0, 0);
  }
}

// The receiver leaves MPI in the middle of a long message, whose chunks are eager.
static void no_chunk_outruns_its_receive(void) {
  enum { kSize = 3000 * kLimit, kWords = 8 };
  const int64_t before = transport_calls();
  MPI_Request request = MPI_REQUEST_NULL;
  char* data = calloc(kSize, 1);
  int is_done = 0;
  if (rank == 0) {
    request = start_filled(kSize, 1, 1, 0);
    while (!is_raised("paused")) MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    for (int i = 0; i < 2000; ++i, usleep(50)) MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    raise_flag("counted");
  } else {
    MPI_Irecv(data, kSize, MPI_BYTE, 0, 0, WORLD, &request);
    while (!is_done && transport_calls() - before < 100) {
      MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    }
    raise_flag("paused");
    await_flag("counted");
  }
  const int64_t own_calls = transport_calls() - before;
  int64_t calls[2];
  wait_for_all(1, &request);
  MPI_Allgather(&own_calls, 1, MPI_INT64_T, calls, 1, MPI_INT64_T, WORLD);
  EXPECT(calls[0] <= calls[1] + kWords);
  EXPECT(rank == 0 || holds(data, kSize, 1));
  free(data);
}

// Otherwise a producer would run ahead, and fill its consumer's memory.
static void send_waits_for_its_receive(void) {
  enum { kSize = 256 * kLimit };
  if (rank == 0) {
    raise_flag("sending");
    send_filled(kSize, 1, 1, 0);
    raise_flag("sent");
  } else {
    while (!is_raised("sending")) linger_in_mpi();
    linger_in_mpi();
    EXPECT(!is_raised("sent"));
    receive_filled(kSize, 1, 0, 0);
  }
}

// The receiver comes late, and the transport holds only a few dozen unexpected messages.
static void two_isends(int size, int first) {
  connect_all();
  if (rank == 0) {
    MPI_Request requests[] = {start_filled(size, 0, 1, 0), start_filled(size, 1, 1, 1)};
    raise_flag("started");
    wait_for_all(2, requests);
  } else {
    await_flag("started");
    usleep(200000);
    receive_filled(size, first, 0, first);
    receive_filled(size, 1 - first, 0, 1 - first);
  }
}

static void two_in_order(void) { two_isends(1000 * kLimit, 0); }
static void two_in_reverse(void) { two_isends(100 * kLimit, 1); }

int main(int argc, char** argv) {
  const struct Scenario scenarios[] = {
      SCENARIO(unasked_calls), SCENARIO(no_chunk_outruns_its_receive),
      SCENARIO(send_waits_for_its_receive), SCENARIO(two_in_order), SCENARIO(two_in_reverse)};
  start();
  const int status = RUN(argv[argc - 1], scenarios);
  MPI_Finalize();
  return status;
}
