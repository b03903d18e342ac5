// A rank that is inside MPI, in any call and on any thread, moves its split messages.
#include <pthread.h>

#include "flags.h"

enum { kLong = 4 << 20 };

static char** arguments;

struct Receive {
  char* data;
  MPI_Request request;
};

static struct Receive start_long_receive(int from) {
  struct Receive receive = {calloc(kLong, 1), MPI_REQUEST_NULL};
  MPI_Irecv(receive.data, kLong, MPI_BYTE, from, 0, WORLD, &receive.request);
  return receive;
}

static void finish(struct Receive receive, int seed) {
  MPI_Wait(&receive.request, MPI_STATUS_IGNORE);
  EXPECT(holds(receive.data, kLong, seed));
  free(receive.data);
}

static void* listen_for_a_word(void* unused) {
  char word[8];
  raise_flag("listening");
  MPI_Recv(word, sizeof word, MPI_BYTE, 1, 1, WORLD, MPI_STATUS_IGNORE);
  return unused;
}

// The only thread in MPI went in before there was any split message, or any callback.
static void thread_blocked_earlier(void) {
  char word[8] = {0};
  if (rank == 1) {
    MPI_Send(word, sizeof word, MPI_BYTE, 0, 2, WORLD);
    await_flag("posted");
    send_filled(kLong, 1, 0, 0);
    MPI_Send(word, sizeof word, MPI_BYTE, 0, 1, WORLD);
    return;
  }
  pthread_t listener;
  MPI_Recv(word, sizeof word, MPI_BYTE, 1, 2, WORLD, MPI_STATUS_IGNORE);
  pthread_create(&listener, NULL, listen_for_a_word, NULL);
  await_flag("listening");
  usleep(200000);
  make_a_keyval();
  const struct Receive receive = start_long_receive(1);
  raise_flag("posted");
  pthread_join(listener, NULL);
  finish(receive, 1);
}

// Later than the header, in Intel MPI. A weak name is null where the MPI lacks the call.
#pragma weak MPI_Buffer_flush
#pragma weak MPI_Comm_attach_buffer
#pragma weak MPI_Comm_detach_buffer
#pragma weak MPI_Comm_flush_buffer
int MPI_Buffer_flush(void);
int MPI_Comm_attach_buffer(MPI_Comm comm, void* buffer, int size);
int MPI_Comm_detach_buffer(MPI_Comm comm, void* address, int* size);
int MPI_Comm_flush_buffer(MPI_Comm comm);

// At a limit of 1 MiB. The buffered message is not split, but waits for a rank that first has to
// get rid of one that is.
static void empty_the_buffer(int is_the_comms, int detaches) {
  enum { kBuffered = 500000 };
  static char space[2 * kBuffered];
  make_a_keyval();
  if (rank == 1) {
    await_flag("buffered");
    send_filled(kLong, 1, 0, 0);
    receive_filled(kBuffered, 2, 0, 0);
    return;
  }
  int size = sizeof space;
  void* address = NULL;
  is_the_comms ? MPI_Comm_attach_buffer(WORLD, space, size) : MPI_Buffer_attach(space, size);
  const struct Receive receive = start_long_receive(1);
  MPI_Bsend(filled(kBuffered, 2), kBuffered, MPI_BYTE, 1, 0, WORLD);
  raise_flag("buffered");
  if (!detaches) is_the_comms ? MPI_Comm_flush_buffer(WORLD) : MPI_Buffer_flush();
  is_the_comms ? MPI_Comm_detach_buffer(WORLD, &address, &size)
               : MPI_Buffer_detach(&address, &size);
  finish(receive, 1);
}

static void buffer_flush(void) { empty_the_buffer(0, 0); }
static void comm_flush_buffer(void) { empty_the_buffer(1, 0); }
static void comm_detach_buffer(void) { empty_the_buffer(1, 1); }

#ifdef MPIX_STREAM_NULL
static void request_is_complete(void) {
  struct Receive receive = {NULL, MPI_REQUEST_NULL};
  if (rank == 0) {
    await_flag("asked");
    receive.request = start_filled(kLong, 1, 1, 0);
  } else {
    receive = start_long_receive(0);
    EXPECT(!MPIX_Request_is_complete(receive.request));
    raise_flag("asked");
  }
  while (!MPIX_Request_is_complete(receive.request)) MPIX_Stream_progress(MPIX_STREAM_NULL);
  EXPECT(rank == 0 || holds(receive.data, kLong, 1));
  MPI_Wait(&receive.request, MPI_STATUS_IGNORE);
}
#endif

static MPI_Win window_of_an_int(void) {
  int* cell = NULL;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(sizeof *cell, sizeof *cell, MPI_INFO_NULL, WORLD, &cell, &window);
  *cell = 0;
  connect_all();
  return window;
}

// At a limit of 64 KiB.
static void win_wait(void) {
  enum { kSize = 32 << 20 };
  const int other = 1 - rank;
  MPI_Win window = window_of_an_int();
  MPI_Group all = MPI_GROUP_NULL;
  MPI_Group peer = MPI_GROUP_NULL;
  MPI_Comm_group(WORLD, &all);
  MPI_Group_incl(all, 1, &other, &peer);
  if (rank == 0) {
    MPI_Win_post(peer, 0, window);
    MPI_Request request = start_filled(kSize, 1, 1, 0);
    MPI_Win_wait(window);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else {
    MPI_Win_start(peer, 0, window);
    receive_filled(kSize, 1, 0, 0);
    MPI_Put(&rank, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
    MPI_Win_complete(window);
  }
  MPI_Win_free(&window);
  MPI_Group_free(&peer);
  MPI_Group_free(&all);
}

// The sender makes only one-sided calls, none of which has to wait.
static void polling_a_window(void) {
  MPI_Win window = window_of_an_int();
  MPI_Request request = MPI_REQUEST_NULL;
  int seen = 0;
  MPI_Win_lock_all(0, window);
  if (rank == 0) {
    for (request = start_filled(kLong, 1, 1, 0); !seen; usleep(100)) {
      MPI_Fetch_and_op(NULL, &seen, MPI_INT, 0, 0, MPI_NO_OP, window);
      MPI_Win_flush(0, window);
    }
  } else {
    receive_filled(kLong, 1, 0, 0);
    MPI_Fetch_and_op(&rank, &seen, MPI_INT, 0, 0, MPI_REPLACE, window);
  }
  MPI_Win_unlock_all(window);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Win_free(&window);
}

// On 3 ranks, at a limit of 128 KiB. No MPI can fetch a strided message from an absent sender, but
// that must not hold up the message behind it.
static void absent_sender(void) {
  make_a_keyval();
  connect_all();
  if (rank == 0) {
    struct Receive receives[] = {start_long_receive(MPI_ANY_SOURCE),
                                 start_long_receive(MPI_ANY_SOURCE)};
    MPI_Request requests[] = {receives[0].request, receives[1].request};
    for (int i = 0; i < 2; ++i) {
      int which = 0;
      MPI_Status status;
      MPI_Waitany(2, requests, &which, &status);
      EXPECT(holds(receives[which].data, kLong, status.MPI_SOURCE));
      if (status.MPI_SOURCE == 2) raise_flag("passed");
    }
  } else if (rank == 1) {
    char* spread = malloc((size_t)2 * kLong);
    for (size_t i = 0; i < kLong; ++i) spread[i / 8 * 16 + i % 8] = byte_at(i, rank);
    MPI_Datatype strided = MPI_DATATYPE_NULL;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Type_vector(kLong / 8, 8, 16, MPI_BYTE, &strided);
    MPI_Type_commit(&strided);
    MPI_Isend(spread, 1, strided, 0, 0, WORLD, &request);
    raise_flag("absent");
    await_flag("passed");
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&strided);
  } else {
    await_flag("absent");
    usleep(200000);
    send_filled(kLong, rank, 0, 0);
  }
}

// On 1 rank. The child is in MPI_Finalize, for all that the parent knows, when it is asked for its
// message. The longer the parent stays away, the surer a child that gives up is found out.
static void child_finalizes_first(void) {
  MPI_Comm other = MPI_COMM_NULL;
  MPI_Comm_get_parent(&other);
  if (other != MPI_COMM_NULL) {
    MPI_Buffer_attach(malloc(kLong + MPI_BSEND_OVERHEAD), kLong + MPI_BSEND_OVERHEAD);
    MPI_Bsend(filled(kLong, 1), kLong, MPI_BYTE, 0, 0, other);
    raise_flag("sent");
    MPI_Finalize();
    exit(EXIT_SUCCESS);
  }
  char* data = calloc(kLong, 1);
  // The launcher does not have the preload, so it cannot pass that on.
  char preload[4096];
  snprintf(preload, sizeof preload, "LD_PRELOAD=%s", getenv("LD_PRELOAD"));
  char* words[] = {preload, arguments[0], arguments[1], NULL};
  MPI_Comm_spawn("env", words, 1, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE);
  for (int found = 0; !is_raised("sent"); usleep(1000)) {
    MPI_Iprobe(0, 1, other, &found, MPI_STATUS_IGNORE);
  }
  sleep(2);
  MPI_Recv(data, kLong, MPI_BYTE, 0, 0, other, MPI_STATUS_IGNORE);
  EXPECT(holds(data, kLong, 1));
}

int main(int argc, char** argv) {
  const struct Scenario scenarios[] = {
      SCENARIO(thread_blocked_earlier),
      SCENARIO(buffer_flush),
      SCENARIO(comm_flush_buffer),
      SCENARIO(comm_detach_buffer),
      SCENARIO(win_wait),
      SCENARIO(polling_a_window),
      SCENARIO(absent_sender),
      SCENARIO(child_finalizes_first),
#ifdef MPIX_STREAM_NULL
      SCENARIO(request_is_complete),
#endif
  };
  const char* name = argv[argc - 1];
  int level = strcmp(name, "thread_blocked_earlier") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
  arguments = argv;
  MPI_Init_thread(NULL, NULL, level, &level);
  MPI_Comm_rank(WORLD, &rank);
  MPI_Comm_size(WORLD, &ranks);
  const int status = RUN(name, scenarios);
  MPI_Finalize();
  return status;
}
