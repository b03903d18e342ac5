// Jobs that end in other ways than by one MPI_Finalize on every rank. They need MPI 4.
#include <signal.h>

#include "scenario.h"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

enum { kLarge = 100000 };

static MPI_Comm open_session(MPI_Session* session, const char* tag) {
  MPI_Group group;
  MPI_Comm comm;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, session);
  MPI_Group_from_session_pset(*session, "mpi://WORLD", &group);
  MPI_Comm_create_from_group(group, tag, MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
  MPI_Group_free(&group);
  MPI_Comm_rank(comm, &rank);
  return comm;
}

struct Swap {
  char* in;
  MPI_Request requests[2];
};

static struct Swap start_swap(MPI_Comm comm) {
  struct Swap swap = {.in = malloc(kLarge)};
  MPI_Irecv(swap.in, kLarge, MPI_BYTE, 1 - rank, 0, comm, &swap.requests[0]);
  MPI_Isend(filled(kLarge, rank), kLarge, MPI_BYTE, 1 - rank, 0, comm, &swap.requests[1]);
  return swap;
}

static void finish_swap(struct Swap swap) {
  MPI_Waitall(2, swap.requests, MPI_STATUSES_IGNORE);
  EXPECT(holds(swap.in, kLarge, 1 - rank));
}

static void beside_the_world(void) {
  MPI_Session session;
  start();
  MPI_Comm comm = open_session(&session, "beside");
  const struct Swap in_world = start_swap(WORLD);
  finish_swap(start_swap(comm));
  finish_swap(in_world);
  MPI_Comm_free(&comm);
  MPI_Session_finalize(&session);
  finish_swap(start_swap(WORLD));
  MPI_Finalize();
}

static void outliving_finalize(void) {
  MPI_Session session;
  start();
  MPI_Comm comm = open_session(&session, "outliving");
  const struct Swap pending = start_swap(comm);
  MPI_Finalize();
  MPI_Barrier(comm);
  finish_swap(pending);
  MPI_Comm_free(&comm);
  MPI_Session_finalize(&session);
}

// A send is the first rank's last act, and no communicator is freed.
static void unfreed(void) {
  MPI_Session first;
  MPI_Session second;
  MPI_Comm other = open_session(&first, "first");
  MPI_Comm comm = open_session(&second, "second");
  finish_swap(start_swap(other));
  MPI_Session_finalize(&first);
  char* data = filled(kLarge, rank);
  if (rank == 0) MPI_Send(data, kLarge, MPI_BYTE, 1, 0, comm);
  if (rank == 1) usleep(200000), MPI_Recv(data, kLarge, MPI_BYTE, 0, 0, comm, MPI_STATUS_IGNORE);
  MPI_Session_finalize(&second);
  EXPECT(holds(data, kLarge, 0));
}

static void no_communicator(void) {
  MPI_Session session;
  MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
  MPI_Session_finalize(&session);
}

// The last rank dies, and the others go on without it.
static void survivors(void) {
#ifdef OMPI_HAVE_MPI_EXT_FTMPI
  MPI_Comm rest;
  start();
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
  MPI_Barrier(WORLD);
  if (rank == ranks - 1) raise(SIGKILL);
  while (MPI_Barrier(WORLD) == MPI_SUCCESS) continue;
  if (rank < 2) finish_swap(start_swap(WORLD));
  MPIX_Comm_shrink(WORLD, &rest);
  int left = 1;
  MPI_Allreduce(MPI_IN_PLACE, &left, 1, MPI_INT, MPI_SUM, rest);
  MPI_Finalize();
  printf("one of %d survivors\n", left);
#endif
}

int main(int argc, char** argv) {
  static const struct Scenario kAll[] = {SCENARIO(beside_the_world), SCENARIO(outliving_finalize),
                                         SCENARIO(unfreed), SCENARIO(no_communicator),
                                         SCENARIO(survivors)};
  return RUN(argv[argc - 1], kAll);
}
