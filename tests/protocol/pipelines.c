// Collectives of many runs, so that Sluice's rings and trees have many under way at once.
#include <stdint.h>

#include "../harmless/scenario.h"

// The map x -> scale x + shift. Composing maps does not commute, and adding them does.
typedef struct {
  uint32_t scale, shift;
} Map;

static int count;
static MPI_Op op;
static int is_ordered;

static Map joined(Map lower, Map higher) {
  return is_ordered ? (Map){lower.scale * higher.scale, lower.shift * higher.scale + higher.shift}
                    : (Map){lower.scale + higher.scale, lower.shift + higher.shift};
}

static void join(void* in, void* inout, int* length, MPI_Datatype* type) {
  (void)type;
  for (int i = 0; i < *length; ++i) ((Map*)inout)[i] = joined(((Map*)in)[i], ((Map*)inout)[i]);
}

static Map operand(int owner, int place) {
  return (Map){2U * (place + owner) + 3, 7U * place * (owner + 1) + 1};
}

static Map* operands(void) {
  static Map* vectors[2];
  static int turn;
  Map** vector = &vectors[turn++ % 2];
  *vector = realloc(*vector, count * sizeof(Map));
  for (int i = 0; i < count; ++i) (*vector)[i] = operand(rank, i);
  return *vector;
}

// The items from `first` on, reduced over the ranks [lowest, end).
static void expect(const Map* result, int first, int items, int lowest, int end) {
  for (int i = 0; i < items && lowest < end; ++i) {
    Map due = operand(lowest, first + i);
    for (int owner = lowest + 1; owner < end; ++owner) due = joined(due, operand(owner, first + i));
    EXPECT(memcmp(&due, &result[i], sizeof due) == 0);
  }
}

static MPI_Request request;
#define RUN_TO_END(call, ...) (call(__VA_ARGS__, &request), MPI_Wait(&request, MPI_STATUS_IGNORE))

// The first rank's share is short, so in place the others overwrite input that is not their own.
static void scatter_shares(const void* in, Map* out, int first_share) {
  int* counts = malloc(ranks * sizeof *counts);
  int first = 0;
  for (int i = 0; i < ranks; ++i) {
    counts[i] = i == 0 ? first_share : (count - first_share) / (ranks - 1);
    first += i < rank ? counts[i] : 0;
  }
  MPI_Reduce_scatter(in, out, counts, MPI_UINT64_T, op, WORLD);
  expect(out, first, counts[rank], 0, ranks);
  free(counts);
}

static void within_group(int is_in_place) {
  const int root = ranks / 2;
  for (int kind = 0; kind < 7; ++kind) {
    const void* const own = operands();
    const void* const in = is_in_place ? MPI_IN_PLACE : own;
    Map* const out = operands();
    if (kind == 0) {
      RUN_TO_END(MPI_Iallreduce, in, out, count, MPI_UINT64_T, op, WORLD);
      expect(out, 0, count, 0, ranks);
    } else if (kind == 1) {
      RUN_TO_END(MPI_Ireduce, rank == root ? in : own, out, count, MPI_UINT64_T, op, root, WORLD);
      expect(out, 0, rank == root ? count : 0, 0, ranks);
    } else if (kind < 4) {
      RUN_TO_END((kind == 2 ? MPI_Iscan : MPI_Iexscan), in, out, count, MPI_UINT64_T, op, WORLD);
      expect(out, 0, count, 0, kind == 2 ? rank + 1 : rank);
    } else if (kind < 6) {
      scatter_shares(in, out, kind == 4 ? count / ranks / 8 : count / 2 + count / 4);
    } else {
      RUN_TO_END(MPI_Ibcast, out, count, MPI_UINT64_T, root, WORLD);
      expect(out, 0, count, root, root + 1);
    }
  }
}

static void between_groups(void) {
  const int middle = ranks / 2;
  const int is_low = rank < middle;
  const int root = !is_low ? 0 : rank == 0 ? MPI_ROOT : MPI_PROC_NULL;
  MPI_Comm own;
  MPI_Comm bridge;
  MPI_Comm_split(WORLD, is_low, rank, &own);
  MPI_Intercomm_create(own, 0, WORLD, is_low ? middle : 0, 0, &bridge);
  Map* out = operands();
  MPI_Allreduce(operands(), out, count, MPI_UINT64_T, op, bridge);
  expect(out, 0, count, is_low ? middle : 0, is_low ? ranks : middle);
  out = operands();
  MPI_Reduce(operands(), out, count, MPI_UINT64_T, op, root, bridge);
  expect(out, 0, rank == 0 ? count : 0, middle, ranks);
  MPI_Bcast(out = operands(), count, MPI_UINT64_T, root, bridge);
  expect(out, 0, is_low ? 0 : count, 0, 1);
  MPI_Comm_free(&bridge);
  MPI_Comm_free(&own);
}

static void every_goal(void) {
  count = 400009;
  start();
  for (is_ordered = 0; is_ordered < 2; ++is_ordered) {
    MPI_Op_create(join, !is_ordered, &op);
    within_group(0);
    within_group(1);
    between_groups();
    MPI_Op_free(&op);
  }
  MPI_Finalize();
}

static void blocking_calls(void) {
  count = 20000;
  start();
  MPI_Op_create(join, 1, &op);
  Map* const out = operands();
  MPI_Allreduce(MPI_IN_PLACE, out, count, MPI_UINT64_T, op, WORLD);
  expect(out, 0, count, 0, ranks);
  MPI_Finalize();
}

static void persistent_scatter(void) {
  start();
#if MPI_VERSION >= 4
  count = 40000;
  const int piece = count / ranks / 2;
  MPI_Datatype strided = MPI_DATATYPE_NULL;
  MPI_Type_vector(piece, 1, 2, MPI_UINT64_T, &strided);
  MPI_Type_commit(&strided);
  MPI_Scatter_init(operands(), 1, strided, operands(), piece, MPI_UINT64_T, 0, WORLD, MPI_INFO_NULL,
                   &request);
  MPI_Request_free(&request);
  MPI_Type_free(&strided);
#endif
  MPI_Finalize();
}

int main(int argc, char** argv) {
  static const struct Scenario kAll[] = {SCENARIO(every_goal), SCENARIO(blocking_calls),
                                         SCENARIO(persistent_scatter)};
  return RUN(argv[argc - 1], kAll);
}
