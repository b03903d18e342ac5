// Failing calls with large buffers. The second rank prints what its error handler heard of each.
#include "scenario.h"

enum { kLarge = 2000, kRoom = 1000 };

static char data[4 * kLarge];
static int heard;
static int last_heard;

static void count_error(MPI_Comm* comm, int* code, ...) {
  (void)comm;
  ++heard;
  last_heard = error_class(*code);
}

#define TRY(call)                                                                            \
  do {                                                                                       \
    heard = 0;                                                                               \
    (call);                                                                                  \
    if (rank == 1) printf("%s: handler ran %d times, class %d\n", #call, heard, last_heard); \
  } while (0)

static void start_counting(void) {
  MPI_Errhandler handler;
  start();
  MPI_Comm_create_errhandler(count_error, &handler);
  MPI_Comm_set_errhandler(WORLD, handler);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
}

static void two_truncations(void) {
  MPI_Request requests[3];
  MPI_Status statuses[3];
  start_counting();
  for (int i = 0; i < 3; ++i) {
    if (rank == 0) MPI_Send(data, i < 2 ? kLarge : kRoom, MPI_BYTE, 1, i, WORLD);
    if (rank == 1) MPI_Irecv(data + (size_t)i * kLarge, kRoom, MPI_BYTE, 0, i, WORLD, &requests[i]);
  }
  MPI_Barrier(WORLD);
  if (rank == 1) TRY(MPI_Waitall(3, requests, statuses));
  MPI_Barrier(WORLD);
  MPI_Finalize();
}

static void null_outputs(void) {
  MPI_Request request;
  MPI_Status status;
  int number;
  start_counting();
  TRY(MPI_Isend(data, kLarge, MPI_BYTE, 0, 0, WORLD, NULL));
  TRY(MPI_Irecv(data, kLarge, MPI_BYTE, 0, 0, WORLD, NULL));
  TRY(MPI_Send_init(data, kLarge, MPI_BYTE, 0, 0, WORLD, NULL));
  TRY(MPI_Query_thread(NULL));
  TRY(MPI_Comm_dup(WORLD, NULL));
  MPI_Irecv(data, kLarge, MPI_BYTE, rank, 0, WORLD, &request);
  TRY(MPI_Test(&request, NULL, &status));
  TRY(MPI_Testall(1, &request, NULL, &status));
  TRY(MPI_Testany(1, &request, NULL, &number, &status));
  TRY(MPI_Waitany(1, &request, NULL, &status));
  TRY(MPI_Waitsome(1, &request, NULL, &number, &status));
  TRY(MPI_Testsome(1, &request, NULL, &number, &status));
  TRY(MPI_Request_get_status(request, NULL, &status));
  TRY(MPI_Mprobe(rank, 0, WORLD, NULL, &status));
  MPI_Cancel(&request);
  MPI_Wait(&request, &status);
  MPI_Finalize();
}

static void bad_handles(void) {
  start_counting();
  TRY(MPI_Send(data, kLarge, MPI_DATATYPE_NULL, 0, 0, WORLD));
  TRY(MPI_Gather(data, kLarge, MPI_BYTE, data + kLarge, kLarge, MPI_BYTE, 0, MPI_COMM_NULL));
  TRY(MPI_Bcast(data, kLarge, MPI_BYTE, ranks, WORLD));
#ifdef MPICH
  // It can tell one kind of handle from another.
  TRY(MPI_Send(data, kLarge, (MPI_Datatype)WORLD, 0, 0, WORLD));
  TRY(MPI_Alltoall(data, kRoom, MPI_BYTE, data + kLarge, kRoom, MPI_BYTE, (MPI_Comm)MPI_INT));
#endif
  MPI_Finalize();
}

int main(int argc, char** argv) {
  static const struct Scenario kAll[] = {SCENARIO(two_truncations), SCENARIO(null_outputs),
                                         SCENARIO(bad_handles)};
  return RUN(argv[argc - 1], kAll);
}
