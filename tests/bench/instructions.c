// Makes 8-byte calls on one rank, for Callgrind to count the instructions of each. It dumps its
// counts after every batch, under the name "CALL|SIDE|CONDITION|REPEATS".
#include <pthread.h>
#include <sys/mman.h>
#include <valgrind/callgrind.h>

#include "contest.h"

enum { kRepeats = 200, kPending = 10000, kCommunicators = 1000, kThreads = 4 };

enum Call { kSend, kRecv, kIsend, kIrecv, kWait, kAllreduce, kPut, kCalls };
static const char* const kNames[] = {"Send", "Recv", "Isend", "Irecv", "Wait", "Allreduce", "Put"};

static MPI_Comm comm;
static MPI_Win window;

#define COUNT_IF(condition, call)            \
  do {                                       \
    if (condition) CALLGRIND_TOGGLE_COLLECT; \
    (call);                                  \
    if (condition) CALLGRIND_TOGGLE_COLLECT; \
  } while (0)

static void make_each_call(const struct Side* mpi, enum Call counted) {
  const double sent = 1;
  double got;
  MPI_Request request;
  COUNT_IF(counted == kIrecv, mpi->Irecv(&got, 1, MPI_DOUBLE, 0, 0, comm, &request));
  COUNT_IF(counted == kSend, mpi->Send(&sent, 1, MPI_DOUBLE, 0, 0, comm));
  COUNT_IF(counted == kWait, mpi->Wait(&request, MPI_STATUS_IGNORE));
  COUNT_IF(counted == kIsend, mpi->Isend(&sent, 1, MPI_DOUBLE, 0, 0, comm, &request));
  COUNT_IF(counted == kRecv, mpi->Recv(&got, 1, MPI_DOUBLE, 0, 0, comm, MPI_STATUS_IGNORE));
  mpi->Wait(&request, MPI_STATUS_IGNORE);
  COUNT_IF(counted == kAllreduce, mpi->Allreduce(&sent, &got, 1, MPI_DOUBLE, MPI_SUM, comm));
  COUNT_IF(counted == kPut, mpi->Put(&sent, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, window));
  mpi->Win_flush(0, window);
}

static void* count_calls(void* condition) {
  for (enum Call call = 0; call < kCalls; ++call) {
    for (const struct Side* side = &bare; side; side = side == &bare ? &sluice : NULL) {
      make_each_call(side, kCalls);
      for (int i = 0; i < kRepeats; ++i) make_each_call(side, call);
      char name[128];
      snprintf(name, sizeof name, "%s|%s|%s|%d", kNames[call], side->name, (char*)condition,
               kRepeats);
      CALLGRIND_DUMP_STATS_AT(name);
    }
  }
  return NULL;
}

static void count_among_receives(char* condition, int room) {
  static MPI_Request requests[kPending];
  void* buffer = mmap(NULL, room, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int i = 0; i < kPending; ++i) {
    MPI_Irecv(buffer, room, MPI_BYTE, 0, 1 + i, MPI_COMM_WORLD, &requests[i]);
  }
  count_calls(condition);
  for (int i = 0; i < kPending; ++i) MPI_Cancel(&requests[i]);
  MPI_Waitall(kPending, requests, MPI_STATUSES_IGNORE);
}

static void count_among_communicators(void) {
  static MPI_Comm copies[kCommunicators];
  for (int i = 0; i < kCommunicators; ++i) MPI_Comm_dup(MPI_COMM_WORLD, &copies[i]);
  count_calls("1,000 communicators");
  for (int i = 0; i < kCommunicators; ++i) MPI_Comm_free(&copies[i]);
}

static pthread_barrier_t all_counted;

// Valgrind runs one thread at a time in any case.
static void* count_in_turn(void* condition) {
  static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&turn);
  count_calls(condition);
  pthread_mutex_unlock(&turn);
  pthread_barrier_wait(&all_counted);
  return NULL;
}

static void count_on_threads(void) {
  pthread_t threads[kThreads];
  pthread_barrier_init(&all_counted, NULL, kThreads);
  for (int i = 0; i < kThreads; ++i) pthread_create(&threads[i], NULL, count_in_turn, "4 threads");
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
}

int main(void) {
  start(MPI_THREAD_MULTIPLE);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  double* exposed;
  MPI_Win_allocate(sizeof *exposed, sizeof *exposed, MPI_INFO_NULL, comm, &exposed, &window);
  MPI_Win_lock_all(0, window);
  count_calls("alone");
  count_among_receives("10,000 small requests", 8);
  count_among_receives("10,000 split requests", 1 << 30);
  count_among_communicators();
  count_on_threads();
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  MPI_Comm_free(&comm);
  return MPI_Finalize();
}
