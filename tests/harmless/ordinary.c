// Ordinary programs, which split nothing. Each prints its results and where its callbacks ran,
// which must be as they are bare.
#define _GNU_SOURCE
#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

#include "scenario.h"

static pthread_t first_thread;
static int callbacks;
static int callbacks_elsewhere;

static void note_callback(void) {
  ++callbacks;
  callbacks_elsewhere += !pthread_equal(pthread_self(), first_thread);
}

static int has_helper_thread(void) {
  int found = 0;
  DIR* threads = opendir("/proc/self/task");
  for (struct dirent* thread; (thread = readdir(threads));) {
    char path[300];
    char name[32] = "";
    snprintf(path, sizeof path, "/proc/self/task/%s/comm", thread->d_name);
    FILE* file = fopen(path, "r");
    if (file && fgets(name, sizeof name, file)) found |= strcmp(name, "sluice\n") == 0;
    if (file) fclose(file);
  }
  closedir(threads);
  return found;
}

static void begin(void) {
  first_thread = pthread_self();
  start();
}

static void end(double result) {
  printf("rank %d: result %.17g, callbacks %s, %d elsewhere, helper thread %d\n", rank, result,
         callbacks > 0 ? "ran" : "none", callbacks_elsewhere, has_helper_thread());
  MPI_Barrier(WORLD);
  MPI_Finalize();
}

static void stencil(void) {
  enum { kSide = 64 };
  static double grid[kSide][kSide];
  begin();
  MPI_Comm ring;
  MPI_Datatype column;
  int left;
  int right;
  MPI_Cart_create(WORLD, 1, &ranks, &(int){1}, 0, &ring);
  MPI_Cart_shift(ring, 0, 1, &left, &right);
  MPI_Type_vector(kSide, 1, kSide, MPI_DOUBLE, &column);
  MPI_Type_commit(&column);
  MPI_Request halo[2];
  MPI_Recv_init(&grid[0][0], 1, column, left, 0, ring, &halo[0]);
  MPI_Send_init(&grid[0][kSide - 2], 1, column, right, 0, ring, &halo[1]);
  double sum = 0;
  for (int step = 0; step < 20; ++step) {
    for (int row = 0; row < kSide; ++row) grid[row][kSide - 2] = grid[row][0] + rank + row;
    MPI_Startall(2, halo);
    MPI_Waitall(2, halo, MPI_STATUSES_IGNORE);
    MPI_Sendrecv(&grid[0][1], 1, column, left, 1, &grid[0][kSide - 1], 1, column, right, 1, ring,
                 MPI_STATUS_IGNORE);
    MPI_Allreduce(&grid[step][0], &sum, 1, MPI_DOUBLE, MPI_SUM, ring);
  }
  MPI_Request_free(&halo[0]);
  MPI_Request_free(&halo[1]);
  MPI_Type_free(&column);
  MPI_Comm_free(&ring);
  end(sum);
}

static void task_farm(void) {
  enum { kTasks = 10 };
  static char room[2 << 20];
  begin();
  double sum = 0;
  for (int task = 0; task < kTasks && rank > 0; ++task)
    MPI_Send(room, task * task * 10007, MPI_CHAR, 0, task, WORLD);
  for (int left = rank == 0 ? kTasks * (ranks - 1) : 0; left > 0; --left) {
    MPI_Message message;
    MPI_Status status;
    int length;
    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &status);
    MPI_Mrecv(room, sizeof room, MPI_CHAR, &message, &status);
    MPI_Get_count(&status, MPI_CHAR, &length);
    sum += length * status.MPI_SOURCE + status.MPI_TAG;
  }
  end(sum);
}

static void add(void* in, void* inout, int* count, MPI_Datatype* type) {
  (void)type;
  note_callback();
  for (int i = 0; i < *count; ++i) ((long*)inout)[i] += ((long*)in)[i];
}

static int forget(MPI_Comm comm, int key, void* value, void* state) {
  (void)comm, (void)key, (void)value, (void)state;
  note_callback();
  return MPI_SUCCESS;
}

static void handle(MPI_Comm* comm, int* code, ...) {
  (void)comm, (void)code;
  note_callback();
}

// It works outside the MPI while a reduction with its own op is pending.
static void overlap(void) {
  enum { kLength = 10000 };
  static long values[kLength];
  begin();
  MPI_Comm copy;
  MPI_Errhandler handler;
  MPI_Op op;
  MPI_Request request;
  int key;
  MPI_Comm_dup(WORLD, &copy);
  MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, forget, &key, NULL);
  MPI_Comm_set_attr(copy, key, NULL);
  MPI_Comm_create_errhandler(handle, &handler);
  MPI_Comm_set_errhandler(copy, handler);
  MPI_Op_create(add, 1, &op);
  values[kLength - 1] = rank + 1;
  MPI_Iallreduce(MPI_IN_PLACE, values, kLength, MPI_LONG, op, copy, &request);
  usleep(600000);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Send(values, 1, MPI_LONG, ranks, 0, copy);
  MPI_Comm_free(&copy);
  end((double)values[kLength - 1]);
}

static void constructors(void) {
  begin();
  MPI_Group all;
  MPI_Comm same;
  MPI_Comm half;
  MPI_Comm bridge;
  MPI_Comm merged;
  MPI_Comm_group(WORLD, &all);
  MPI_Comm_create_group(WORLD, all, 5, &same);
  MPI_Comm_split(same, rank % 2, 0, &half);
  MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &bridge);
  MPI_Intercomm_merge(bridge, rank % 2, &merged);
  double sum = rank;
  MPI_Scan(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, merged);
  end(sum);
}

static void windows_and_files(void) {
  begin();
  double own = 0;
  double* allocated;
  MPI_Win created;
  MPI_Win other;
  MPI_File file;
  MPI_Win_create(&own, sizeof own, sizeof own, MPI_INFO_NULL, WORLD, &created);
  MPI_Win_allocate(sizeof own, sizeof own, MPI_INFO_NULL, WORLD, &allocated, &other);
  MPI_Win_fence(0, created);
  MPI_Accumulate(&(double){rank + 1}, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, MPI_SUM, created);
  MPI_Win_fence(0, created);
  MPI_Win_free(&other);
  MPI_Win_free(&created);
  MPI_File_open(WORLD, "results", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                MPI_INFO_NULL, &file);
  MPI_File_write_ordered(file, &own, 1, MPI_DOUBLE, MPI_STATUS_IGNORE);
  MPI_File_sync(file);
  MPI_Barrier(WORLD);
  MPI_File_read_at_all(file, 0, &own, 1, MPI_DOUBLE, MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  end(own);
}

// The first rank writes its output for long, and the second has nothing left to do.
static void early_finish(void) {
  start();
  MPI_Barrier(WORLD);
  const clock_t before = clock();
  if (rank == 0) sleep(2);
  MPI_Finalize();
  printf("rank %d used %.3f s of CPU\n", rank, (double)(clock() - before) / CLOCKS_PER_SEC);
}

static void unprotect(int signal, siginfo_t* info, void* context) {
  (void)signal, (void)context;
  const uintptr_t page = getpagesize();
  mprotect((void*)((uintptr_t)info->si_addr / page * page), page, PROT_READ | PROT_WRITE);
}

// A collector that tracks dirty pages. Each fault that is looked at would put it to sleep.
static void own_faults(void) {
  enum { kPages = 2000 };
  const size_t page = getpagesize();
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = unprotect, .sa_flags = SA_SIGINFO}, NULL);
  begin();
  volatile char* heap = mmap(NULL, kPages * page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct rusage before;
  struct rusage after;
  getrusage(RUSAGE_THREAD, &before);
  for (size_t i = 0; i < kPages; ++i) heap[i * page] = 1;
  getrusage(RUSAGE_THREAD, &after);
  end(after.ru_nvcsw - before.ru_nvcsw > kPages / 20);
}

int main(int argc, char** argv) {
  static const struct Scenario kAll[] = {SCENARIO(stencil),           SCENARIO(task_farm),
                                         SCENARIO(overlap),           SCENARIO(constructors),
                                         SCENARIO(windows_and_files), SCENARIO(early_finish),
                                         SCENARIO(own_faults)};
  return RUN(argv[argc - 1], kAll);
}
