// Gathers, scatters and all-to-alls whose pieces are short, but above the limit in all.
#include <dlfcn.h>
#include <stdint.h>

#include "../harmless/scenario.h"

enum { kItems = 4, kMostRanks = 64, kStride = 2, kRoom = kMostRanks * kItems * kStride };
enum { kBlank = -1 };

// Odd ranks keep their items apart, so that the two ends of a piece differ in type.
static int stride;
static MPI_Datatype item;
static int sent[kRoom];
static int received[kRoom];

static int is_blocking;
static MPI_Request request;

static int64_t calls_so_far(void) {
  struct Totals {
    int64_t calls, largest;
  } (*totals)(void) = dlsym(RTLD_DEFAULT, "transport_totals");
  return totals().calls;
}

// One transfer for each rank would take at least twice as many calls.
#define RUN_MERGED(blocking, nonblocking, ...)                                              \
  do {                                                                                      \
    const int64_t before = calls_so_far();                                                  \
    is_blocking ? blocking(__VA_ARGS__, WORLD) : nonblocking(__VA_ARGS__, WORLD, &request); \
    if (!is_blocking) MPI_Wait(&request, MPI_STATUS_IGNORE);                                \
    EXPECT(calls_so_far() - before < 3 * ranks / 2);                                        \
  } while (0)

static int due[kRoom];

static void put(int* buffer, int place, int items, int source, int dest) {
  for (int i = 0; i < items; ++i)
    buffer[(long)(place + i) * stride] = (source * 100 + dest) * 10 + i;
}

static void clear(void) {
  for (int i = 0; i < kRoom; ++i) sent[i] = received[i] = due[i] = kBlank;
}

static void expect_due(void) { EXPECT(memcmp(received, due, sizeof due) == 0); }

static void gather(int root, int is_in_place) {
  clear();
  is_in_place = is_in_place && rank == root;
  put(is_in_place ? received : sent, is_in_place ? rank * kItems : 0, kItems, rank, root);
  for (int i = 0; i < ranks && rank == root; ++i) put(due, i * kItems, kItems, i, root);
  RUN_MERGED(MPI_Gather, MPI_Igather, is_in_place ? MPI_IN_PLACE : sent, kItems, item, received,
             kItems, item, root);
  expect_due();
}

static void scatter(int root, int is_in_place) {
  clear();
  is_in_place = is_in_place && rank == root;
  for (int i = 0; i < ranks && rank == root; ++i) put(sent, i * kItems, kItems, root, i);
  if (!is_in_place) put(due, 0, kItems, root, rank);
  RUN_MERGED(MPI_Scatter, MPI_Iscatter, sent, kItems, item, is_in_place ? MPI_IN_PLACE : received,
             kItems, item, root);
  expect_due();
}

// The pieces lie in reverse order, and some are empty.
static void allgatherv(int is_in_place) {
  int counts[kMostRanks];
  int places[kMostRanks];
  clear();
  for (int i = 0; i < ranks; ++i) {
    counts[i] = i % 8 == 3 ? 0 : kItems;
    places[i] = (ranks - 1 - i) * kItems;
    put(due, places[i], counts[i], i, 0);
  }
  put(is_in_place ? received : sent, is_in_place ? places[rank] : 0, counts[rank], rank, 0);
  RUN_MERGED(MPI_Allgatherv, MPI_Iallgatherv, is_in_place ? MPI_IN_PLACE : sent, counts[rank], item,
             received, counts, places, item);
  expect_due();
}

static void alltoall(int is_in_place) {
  clear();
  for (int i = 0; i < ranks; ++i) {
    put(is_in_place ? received : sent, i * kItems, kItems, rank, i);
    put(due, i * kItems, kItems, i, rank);
  }
  RUN_MERGED(MPI_Alltoall, MPI_Ialltoall, is_in_place ? MPI_IN_PLACE : sent, kItems, item, received,
             kItems, item);
  expect_due();
}

// Rank 2 lies between rank 3 and the root. The program is wrong, but must not get shifted pieces.
static void gather_one_short_piece(void) {
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  const int error =
      MPI_Gather(sent, rank == 3 ? 15 : 16, MPI_BYTE, received, 16, MPI_BYTE, 0, WORLD);
  EXPECT(error_class(error) == (rank == 0 || rank == 2 ? MPI_ERR_TRUNCATE : MPI_SUCCESS));
}

int main(void) {
  start();
  stride = rank % 2 != 0 ? kStride : 1;
  MPI_Type_create_resized(MPI_INT, 0, (MPI_Aint)(stride * sizeof(int)), &item);
  MPI_Type_commit(&item);
  for (int form = 0; form < 4; ++form) {
    is_blocking = form / 2;
    gather(form * 6, form % 2);
    scatter(form * 6, form % 2);
    allgatherv(form % 2);
    alltoall(form % 2);
  }
  gather_one_short_piece();
  MPI_Type_free(&item);
  if (rank == 0) puts("finished");
  return MPI_Finalize();
}
