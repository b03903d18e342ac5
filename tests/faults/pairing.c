// Each head must get its own tail, whatever became of the messages before it.
#include "flags.h"

static void truncate_next(int from, int tag) {
  char room[4];
  const int code = MPI_Recv(room, sizeof room, MPI_BYTE, from, tag, WORLD, MPI_STATUS_IGNORE);
  EXPECT(error_class(code) == MPI_ERR_TRUNCATE);
}

// On 3 ranks, at a limit of 1 MiB. Messages to an absent rank use up the sender's buffers, so that
// a healthy head is held back while its receiver, who has seen a truncation, hears of its tail.
static void head_held_back(void) {
  enum { kFillers = 600, kFiller = 8192, kLongs = 65, kLong = 1500000 };
  static MPI_Request requests[kFillers + kLongs];
  const char* all = filled(kLong + kLongs, 0);  // Message i starts at byte i.
  connect_all();
  if (rank == 0) {
    send_filled(8, 0, 1, 0);
    await_flag("truncated");
    await_flag("absent");
    for (int i = 0; i < kFillers; ++i) requests[i] = start_filled(kFiller, i, 2, 1);
    MPI_Isend(all, kLong, MPI_BYTE, 1, 2, WORLD, &requests[kFillers]);
    raise_flag("started");
  } else if (rank == 1) {
    truncate_next(0, 0);
    raise_flag("truncated");
    await_flag("started");
    linger_in_mpi();
    raise_flag("lingered");
  } else {
    raise_flag("absent");
    await_flag("lingered");
    for (int i = 0; i < kFillers; ++i) receive_filled(kFiller, i, 0, 1);
  }
  MPI_Barrier(WORLD);
  for (int i = 1; i < kLongs && rank == 0; ++i) {
    MPI_Isend(all + i, kLong, MPI_BYTE, 1, 2, WORLD, &requests[kFillers + i]);
  }
  if (rank == 0) wait_for_all(kFillers + kLongs, requests);
  for (int i = 0; i < kLongs && rank == 1; ++i) {
    static char room[kLong];
    EXPECT(MPI_Recv(room, kLong, MPI_BYTE, 0, 2, WORLD, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    EXPECT(memcmp(room, all + i, kLong) == 0);
  }
}

// Each rank's send ends only once the other has seen its truncation, inside the same call.
static void both_truncate_in_sendrecv(void) {
  enum { kSize = 1 << 20 };
  char room[4];
  const int code = MPI_Sendrecv(filled(kSize, rank), kSize, MPI_BYTE, 1 - rank, 0, room,
                                sizeof room, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
  EXPECT(error_class(code) == MPI_ERR_TRUNCATE);
}

// A message far enough under the limit leaves its head one length. It follows a truncated message
// whose head is the last of a cycle of lengths.
static void short_after_truncated(void) {
  for (int turn = 0, tag = 0; turn < 3; ++turn) {
    for (int under = 129; under >= 127; --under, ++tag) {
      const int before = 63 + turn;
      for (int i = 0; i < before; ++i) {
        rank == 0 ? send_filled(2 * kLimit, i, 1, tag) : receive_filled(2 * kLimit, i, 0, tag);
      }
      MPI_Request requests[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
      if (rank == 0) requests[0] = start_filled(2 * kLimit, 1, 1, tag);
      if (rank == 0) requests[1] = start_filled(kLimit - under, 2, 1, tag);
      MPI_Barrier(WORLD);
      if (rank == 1) truncate_next(0, tag);
      if (rank == 1) receive_filled(kLimit - under, 2, 0, tag);
      wait_for_all(2, requests);
    }
  }
}

// The healthy messages are received before the program has heard of any truncation.
static void truncations_not_yet_seen(void) {
  enum { kTruncated = 100, kAll = 2 * kTruncated };
  static char rooms[kTruncated][4];
  MPI_Request requests[kAll];
  if (rank == 0) {
    for (int i = 0; i < kAll; ++i) requests[i] = start_filled(2 * kLimit, i, 1, 0);
    wait_for_all(kAll, requests);
    return;
  }
  for (int i = 0; i < kTruncated; ++i) MPI_Irecv(rooms[i], 4, MPI_BYTE, 0, 0, WORLD, &requests[i]);
  for (int i = kTruncated; i < kAll; ++i) receive_filled(2 * kLimit, i, 0, 0);
  // MPICH 3.4 may have reported the error from MPI_Irecv, and forgets the class of old errors.
  for (int i = 0; i < kTruncated; ++i) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
}

// No receive is posted until each Wait has returned. A send that was not cancelled must arrive.
static void cancel_and_send(int times, int size, int tests) {
  int* is_sent = calloc(times, sizeof(int));
  for (int i = 0; i < times && rank == 0; ++i) {
    char* data = filled(size, i);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Status status;
    int is_cancelled = 0;
    (tests == 0 ? MPI_Issend : MPI_Isend)(data, size, MPI_BYTE, 1, 0, WORLD, &request);
    for (int test = 0; test < tests && !is_sent[i]; ++test)
      MPI_Test(&request, &is_sent[i], &status);
    if (!is_sent[i]) {
      MPI_Cancel(&request);
      MPI_Wait(&request, &status);
      MPI_Test_cancelled(&status, &is_cancelled);
      is_sent[i] = !is_cancelled;
    }
    memset(data, 0, size);
    free(data);
  }
  MPI_Bcast(is_sent, times, MPI_INT, 0, WORLD);
  if (rank == 0) send_filled(size, times, 1, 0);
  for (int i = 0; i <= times && rank == 1; ++i) {
    if (i == times || is_sent[i]) receive_filled(size, i, 0, 0);
  }
  free(is_sent);
}

static void many_cancelled(void) { cancel_and_send(64, 256 << 10, 0); }
static void cancelled_after_a_test(void) { cancel_and_send(1, 4 << 20, 10); }

// A message to oneself stays pending until it is received, and so its offer could be cancelled too.
static void cancelled_to_self(void) {
  enum { kSize = 2 * kLimit };
  char* data = filled(kSize, 1);
  MPI_Request request = MPI_REQUEST_NULL;
  for (int i = 0; i < 20; ++i) {
    MPI_Status status;
    int is_cancelled = 0;
    MPI_Isend(data, kSize, MPI_BYTE, rank, 0, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &is_cancelled);
    EXPECT(is_cancelled);
  }
  MPI_Isend(data, kSize, MPI_BYTE, rank, 0, WORLD, &request);
  receive_filled(kSize, 1, rank, 0);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  free(data);
}

// The last of these have markers. Their cancels fail, so none may end before it is received.
static void cancelled_but_synchronous(void) {
  enum { kMessages = 80, kSize = 2 * kLimit };
  MPI_Request requests[kMessages];
  for (int i = 0; rank == 0 && i < kMessages; ++i) {
    MPI_Issend(filled(kSize, i), kSize, MPI_BYTE, 1, 0, WORLD, &requests[i]);
  }
  if (rank == 0) {
    int is_done = 0;
    MPI_Cancel(&requests[kMessages - 1]);
    linger_in_mpi();
    MPI_Test(&requests[kMessages - 1], &is_done, MPI_STATUS_IGNORE);
    EXPECT(!is_done);
  }
  MPI_Barrier(WORLD);
  for (int i = 0; rank == 1 && i < kMessages; ++i) receive_filled(kSize, i, 0, 0);
  if (rank == 0) wait_for_all(kMessages, requests);
}

// MPI forbids this, but bandwidth benchmarks do it. Most of these messages have markers.
static void one_buffer_for_all(void) {
  enum { kWindow = 200, kSize = 3 * kLimit };
  char* buffer = filled(kSize + 2, rank);
  MPI_Request requests[2 * kWindow];
  MPI_Status statuses[2 * kWindow];
  for (int round = 0; round < 20; ++round) {
    const int count = rank == 0 ? 2 * kWindow : kWindow;
    for (int i = 0; i < count; ++i) {
      const int tag = i % kWindow % 3;
      if (rank == 0) {
        MPI_Irecv(buffer, kSize + 2, MPI_BYTE, 1 + i / kWindow, tag, WORLD, &requests[i]);
      } else {
        MPI_Isend(buffer, kSize + tag, MPI_BYTE, 0, tag, WORLD, &requests[i]);
      }
    }
    EXPECT(MPI_Waitall(count, requests, statuses) == MPI_SUCCESS);
    for (int i = 0, bytes = 0; rank == 0 && i < count; ++i) {
      MPI_Get_count(&statuses[i], MPI_BYTE, &bytes);
      EXPECT(bytes == kSize + i % kWindow % 3 && statuses[i].MPI_SOURCE == 1 + i / kWindow);
    }
    if (rank == 0) receive_filled(kSize, round, 1, 0);
    if (rank == 1) send_filled(kSize, round, 0, 0);
  }
  free(buffer);
}

// Open MPI reorders the messages that had to queue while their receiver was absent.
static void overtaking(void) {
  enum { kMessages = 3000, kInts = kLimit / 2 };
  static int messages[kMessages][kInts];
  static MPI_Request requests[kMessages];
  static char is_seen[kMessages];
  MPI_Info hints = MPI_INFO_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "mpi_assert_allow_overtaking", "true");
  MPI_Comm_dup_with_info(WORLD, hints, &comm);
  MPI_Info_free(&hints);
  connect_all();
  if (rank == 1) await_flag("half");
  for (int i = 0; i < kMessages; ++i) {
    int* message = messages[i];
    if (rank == 0) {
      for (int place = 0; place < kInts; ++place) message[place] = i;
      MPI_Isend(message, kInts, MPI_INT, 1, 0, comm, &requests[i]);
      if (i == kMessages / 2) {
        raise_flag("half");
        usleep(200000);  // The receiver makes room, which later messages take first.
      }
    } else {
      MPI_Recv(message, kInts, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
      EXPECT(memcmp(message, message + 1, (kInts - 1) * sizeof(int)) == 0);
      EXPECT(is_seen[message[0]]++ == 0);
    }
  }
  if (rank == 0) wait_for_all(kMessages, requests);
  MPI_Comm_free(&comm);
}

int main(int argc, char** argv) {
  const struct Scenario scenarios[] = {SCENARIO(head_held_back),
                                       SCENARIO(short_after_truncated),
                                       SCENARIO(truncations_not_yet_seen),
                                       SCENARIO(many_cancelled),
                                       SCENARIO(cancelled_after_a_test),
                                       SCENARIO(cancelled_to_self),
                                       SCENARIO(overtaking),
                                       SCENARIO(both_truncate_in_sendrecv),
                                       SCENARIO(cancelled_but_synchronous),
                                       SCENARIO(one_buffer_for_all)};
  start();
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  const int status = RUN(argv[argc - 1], scenarios);
  MPI_Finalize();
  return status;
}
