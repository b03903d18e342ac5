// Correct programs whose messages are split, and which have to go as they do bare.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>

#include "scenario.h"

enum { kLarge = 1 << 20 };

static atomic_int is_in_own_code;
static atomic_int ops_running;
static atomic_int ops_beside_other_code;

static void add(void* in, void* inout, int* count, MPI_Datatype* type) {
  (void)type;
  volatile char large_frame[5 << 20];
  for (size_t i = 0; i < sizeof large_frame; i += 4096) large_frame[i] = 0;
  ops_beside_other_code += ++ops_running > 1 || is_in_own_code;
  usleep(2000);
  for (int i = 0; i < *count; ++i) ((long*)inout)[i] += ((long*)in)[i];
  ops_beside_other_code += --ops_running > 0 || is_in_own_code;
}

static void work(void) {
  is_in_own_code = 1;
  usleep(100000);
  is_in_own_code = 0;
}

// A split reduction and a small one are pending while the first rank works, and then while it
// blocks in a call that the others reach only when both are done.
static void own_op(void) {
  static long large[kLarge];
  long small[2] = {1, 1};
  MPI_Comm copy;
  MPI_Op op;
  MPI_Request requests[2];
  start();
  MPI_Comm_dup(WORLD, &copy);
  MPI_Op_create(add, 1, &op);
  large[kLarge - 1] = 1;
  MPI_Iallreduce(MPI_IN_PLACE, large, kLarge, MPI_LONG, op, copy, &requests[0]);
  MPI_Iallreduce(MPI_IN_PLACE, &small[0], 1, MPI_LONG, op, copy, &requests[1]);
  work();
  if (rank != 0) MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  MPI_Allreduce(MPI_IN_PLACE, &small[1], 1, MPI_LONG, op, WORLD);
  work();
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  EXPECT(large[kLarge - 1] == ranks && small[0] == ranks && small[1] == ranks);
  EXPECT(ops_beside_other_code == 0);
  MPI_Finalize();
}

// The second rank answers only when it has the whole message.
static void send_across(void (*block)(void), void (*answer)(void)) {
  start();
  char* data = filled(kLarge, rank);
  if (rank == 0) {
    MPI_Request request;
    MPI_Isend(data, kLarge, MPI_BYTE, 1, 0, WORLD, &request);
    block();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else {
    MPI_Recv(data, kLarge, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    answer();
  }
  EXPECT(holds(data, kLarge, 0));
  MPI_Finalize();
}

static void receive_answers(void) {
  MPI_Request request;
  MPI_Probe(1, 1, WORLD, MPI_STATUS_IGNORE);
  MPI_Irecv(NULL, 0, MPI_BYTE, 1, 1, WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void receive_answer(void) { MPI_Recv(NULL, 0, MPI_BYTE, 1, 1, WORLD, MPI_STATUS_IGNORE); }
static void send_answer(void) { MPI_Ssend(NULL, 0, MPI_BYTE, 0, 1, WORLD); }
static void barrier(void) { MPI_Barrier(WORLD); }
static void across_recv(void) { send_across(receive_answer, send_answer); }
static void across_probe(void) { send_across(receive_answers, send_answer); }
static void across_barrier(void) { send_across(barrier, barrier); }

// Once its send has returned, the first rank waits outside the MPI for the second to have it.
static void hand_over(int is_buffered) {
  const int sizes[] = {3000, 100000, kLarge};
  static char attached[2 * kLarge];
  start();
  for (int i = 0; i < 3; ++i) {
    char* data = filled(sizes[i], rank);
    if (rank == 1) {
      usleep(50000);
      MPI_Recv(data, sizes[i], MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
      EXPECT(holds(data, sizes[i], 0));
      fclose(fopen("received", "w"));
    } else if (is_buffered) {
      void* detached;
      int size;
      MPI_Buffer_attach(attached, sizeof attached);
      MPI_Bsend(data, sizes[i], MPI_BYTE, 1, 0, WORLD);
      MPI_Buffer_detach(&detached, &size);
    } else {
      MPI_Send(data, sizes[i], MPI_BYTE, 1, 0, WORLD);
    }
    while (rank == 0 && unlink("received") != 0) usleep(1000);
    MPI_Barrier(WORLD);
  }
  MPI_Finalize();
}

static void send_then_work(void) { hand_over(0); }
static void detach_then_work(void) { hand_over(1); }

// A type as a program makes it that appends one field at a time.
static void send_nested(int depth) {
  start();
  MPI_Datatype type = MPI_DOUBLE;
  for (int i = 1; i <= depth; ++i) {
    MPI_Datatype parts[] = {type, MPI_DOUBLE};
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 16L * i}, parts, &type);
    if (i > 1) MPI_Type_free(&parts[0]);
  }
  MPI_Type_commit(&type);
  double* spread = calloc(2L * (depth + 1), sizeof *spread);
  double* packed = calloc(depth + 1, sizeof *packed);
  for (int i = 0; i <= depth; ++i) spread[2L * i] = i;
  MPI_Sendrecv(spread, 1, type, 0, 0, packed, depth + 1, MPI_DOUBLE, 0, 0, MPI_COMM_SELF,
               MPI_STATUS_IGNORE);
  for (int i = 0; i <= depth; ++i) EXPECT(packed[i] == i);
  MPI_Finalize();
}

static void nested_type(void) { send_nested(atoi(getenv("DEPTH"))); }

static void many_receives(void) {
  static char room[1024];
  start();
  MPI_Request request;
  for (int i = 0; i < 300000; ++i)
    MPI_Irecv(room, sizeof room, MPI_BYTE, 0, i % 30000, WORLD, &request);
  EXPECT(!"the MPI has run out of requests");
}

static void no_memory_for_a_copy(void) {
  enum { kSize = 512 << 20 };
  start();
  char* data = malloc(kSize);
  long pages = 0;
  EXPECT(fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages) == 1);
  const rlim_t room = pages * getpagesize() + kSize / 2;
  setrlimit(RLIMIT_AS, &(struct rlimit){room, room});
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  EXPECT(error_class(MPI_Sendrecv_replace(data, kSize, MPI_BYTE, 0, 0, 0, 0, WORLD,
                                          MPI_STATUS_IGNORE)) == MPI_ERR_NO_MEM);
  MPI_Finalize();
}

int main(int argc, char** argv) {
  static const struct Scenario kAll[] = {
      SCENARIO(own_op),         SCENARIO(across_recv),    SCENARIO(across_probe),
      SCENARIO(across_barrier), SCENARIO(send_then_work), SCENARIO(detach_then_work),
      SCENARIO(nested_type),    SCENARIO(many_receives),  SCENARIO(no_memory_for_a_copy)};
  return RUN(argv[argc - 1], kAll);
}
