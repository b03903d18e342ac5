// Legal datatypes whose counts multiply or add up past 32 bits.
#include "scenario.h"

typedef long long Wide;

// From 1 to `most`, and as often long as short.
static int draw(int most) {
  static uint64_t state = 1;
  state = state * 6364136223846793005U + 1442695040888963407U;
  const int bits = (int)(state >> 33);
  return 1 + bits % ((state >> 20) % 3 != 0 ? most : (most < 5 ? most : 5));
}

// What the standard says of a type, in items of its old type: the first, the end, and how many.
struct Meant {
  Wide first, end, items, whole_array;
};

enum { kBlocks = 4 };

static struct Meant make_strided(int in_bytes, MPI_Datatype old, Wide extent, MPI_Datatype* made) {
  const int count = draw(1 << 10), block = draw(1 << 26), stride = block + draw(2) - 1;
  if (in_bytes) {
    MPI_Type_create_hvector(count, block, stride * extent, old, made);
  } else {
    MPI_Type_vector(count, block, stride, old, made);
  }
  return (struct Meant){0, (Wide)(count - 1) * stride + block, (Wide)count * block, 0};
}

static struct Meant make_list(int kind, MPI_Datatype old, Wide extent, MPI_Datatype* made) {
  const int is_uniform = kind == 1 || kind == 3, in_items = kind < 2;
  const MPI_Datatype types[kBlocks] = {old, old, old, old};
  int blocks[kBlocks], places[kBlocks];
  MPI_Aint offsets[kBlocks];
  struct Meant meant = {in_items ? -INT32_MAX : draw(9), 0, 0, 0};
  meant.end = meant.first;
  for (int i = 0; i < kBlocks; ++i) {
    blocks[i] = is_uniform && i > 0 ? blocks[0] : draw(in_items ? 1400000000 : INT32_MAX);
    meant.end += i > 0 && draw(4) == 1;
    places[i] = (int)meant.end;
    offsets[i] = meant.end * extent;
    meant.end += blocks[i];
    meant.items += blocks[i];
  }
  if (kind == 0) MPI_Type_indexed(kBlocks, blocks, places, old, made);
  if (kind == 1) MPI_Type_create_indexed_block(kBlocks, blocks[0], places, old, made);
  if (kind == 2) MPI_Type_create_hindexed(kBlocks, blocks, offsets, old, made);
  if (kind == 3) MPI_Type_create_hindexed_block(kBlocks, blocks[0], offsets, old, made);
  if (kind == 4) MPI_Type_create_struct(kBlocks, blocks, offsets, types, made);
  return meant;
}

static struct Meant make_array(int is_dealt, MPI_Datatype old, MPI_Datatype* made) {
  const int dimensions = draw(3);
  int sizes[3], subsizes[3], starts[3], ways[3], lengths[3], grid[3], ranks = 1, own = 0;
  struct Meant meant = {0, 0, 1, 1};
  for (int i = 0; i < dimensions; ++i) {
    sizes[i] = 4 + draw(dimensions == 1 ? INT32_MAX - 4 : 1 << (48 / dimensions));
    int last = 0;
    if (is_dealt) {
      grid[i] = draw(2);
      const int place = draw(grid[i]) - 1;
      ways[i] = draw(2) == 1 ? MPI_DISTRIBUTE_BLOCK : MPI_DISTRIBUTE_CYCLIC;
      const Wide run = ways[i] == MPI_DISTRIBUTE_BLOCK ? ((Wide)sizes[i] + grid[i] - 1) / grid[i]
                                                       : draw(sizes[i] / 4);
      lengths[i] = ways[i] == MPI_DISTRIBUTE_BLOCK ? MPI_DISTRIBUTE_DFLT_DARG : (int)run;
      starts[i] = (int)(place * run);
      const Wide period = run * grid[i], ahead = sizes[i] - starts[i], rest = ahead % period;
      const Wide tail = rest < run ? rest : run;
      subsizes[i] = (int)(ahead / period * run + tail);
      last = (int)(sizes[i] - rest + (tail > 0 ? tail : run - period) - 1);
      own = own * grid[i] + place;
      ranks *= grid[i];
    } else {
      subsizes[i] = draw(2) == 1 ? sizes[i] : draw(sizes[i]);
      starts[i] = draw(sizes[i] - subsizes[i] + 1) - 1;
      last = starts[i] + subsizes[i] - 1;
    }
    meant = (struct Meant){meant.first * sizes[i] + starts[i], meant.end * sizes[i] + last,
                           meant.items * subsizes[i], meant.whole_array * sizes[i]};
  }
  ++meant.end;
  if (is_dealt) {
    MPI_Type_create_darray(ranks, own, dimensions, sizes, ways, lengths, grid, MPI_ORDER_C, old,
                           made);
  } else {
    MPI_Type_create_subarray(dimensions, sizes, subsizes, starts, MPI_ORDER_C, old, made);
  }
  return meant;
}

static const char* const kNames[] = {"contiguous",    "vector",   "hvector",        "indexed",
                                     "indexed_block", "hindexed", "hindexed_block", "struct",
                                     "subarray",      "darray"};
static const int kCombiners[] = {MPI_COMBINER_CONTIGUOUS,     MPI_COMBINER_VECTOR,
                                 MPI_COMBINER_HVECTOR,        MPI_COMBINER_INDEXED,
                                 MPI_COMBINER_INDEXED_BLOCK,  MPI_COMBINER_HINDEXED,
                                 MPI_COMBINER_HINDEXED_BLOCK, MPI_COMBINER_STRUCT,
                                 MPI_COMBINER_SUBARRAY,       MPI_COMBINER_DARRAY};

static struct Meant make(int kind, MPI_Datatype old, Wide extent, MPI_Datatype* made) {
  if (kind >= 8) return make_array(kind == 9, old, made);
  if (kind >= 3) return make_list(kind - 3, old, extent, made);
  if (kind >= 1) return make_strided(kind == 2, old, extent, made);
  const int count = draw(INT32_MAX);
  MPI_Type_contiguous(count, old, made);
  return (struct Meant){0, count, count, 0};
}

static int combiner_of(MPI_Datatype type) {
  int integers, addresses, types, combiner;
  MPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
  return combiner;
}

// Returns what is wrong with a random type of this kind, or null.
static const char* try_one(int kind, MPI_Datatype old) {
  MPI_Count item, unit, size, lower, extent, true_lower, true_extent;
  MPI_Datatype type;
  MPI_Type_size_x(old, &item);
  MPI_Type_get_extent_x(old, &lower, &unit);
  const struct Meant meant = make(kind, old, unit, &type);
  MPI_Type_size_x(type, &size);
  MPI_Type_get_extent_x(type, &lower, &extent);
  MPI_Type_get_true_extent_x(type, &true_lower, &true_extent);
  const int combiner = combiner_of(type);
  MPI_Type_free(&type);
  const Wide reach = (meant.end - meant.first) * unit;
  if (size != meant.items * item) return "size";
  if (lower != (meant.whole_array ? 0 : meant.first * unit)) return "lower bound";
  if (extent != (meant.whole_array ? meant.whole_array * unit : reach)) return "extent";
  if (true_lower != meant.first * unit || true_extent != reach - unit + item) return "true extent";
  return combiner != kCombiners[kind] ? "combiner" : NULL;
}

static void bounds(void) {
  MPI_Datatype olds[4] = {MPI_BYTE, MPI_DOUBLE};
  MPI_Type_contiguous(3, MPI_INT, &olds[2]);
  MPI_Type_create_resized(MPI_INT, 0, 8, &olds[3]);
  int is_right = 1;
  for (int kind = 0; kind < 10; ++kind) {
    for (int i = 0; i < 2000; ++i) {
      const char* wrong = try_one(kind, olds[i % 4]);
      if (wrong == NULL) continue;
      fprintf(stderr, "wrong %s of %s number %d\n", wrong, kNames[kind], i);
      is_right = 0;
      break;
    }
  }
  require(is_right, "some types are wrong");
}

enum { kStep = 16 << 20, kSteps = 129 };

static void require_made_as(MPI_Datatype type, int steps) {
  int integers[2];
  MPI_Aint stride;
  MPI_Datatype old;
  require(combiner_of(type) == MPI_COMBINER_HVECTOR, "wrong combiner");
  MPI_Type_get_contents(type, 2, 1, 1, integers, &stride, &old);
  require(integers[0] == steps && integers[1] == kStep && stride == kStep && old == MPI_BYTE,
          "wrong contents");
}

// A type tells how it was made, also as a part of another and after it was freed.
static void contents(void) {
  MPI_Datatype type, outer, part;
  int count;
  MPI_Aint no_address;
  MPI_Type_create_hvector(257, kStep, kStep, MPI_BYTE, &type);
  require_made_as(type, 257);
  MPI_Type_contiguous(2, type, &outer);
  MPI_Type_free(&type);
  MPI_Type_get_contents(outer, 1, 0, 1, &count, &no_address, &part);
  require_made_as(part, 257);
  MPI_Type_free(&part);
  MPI_Type_free(&outer);
}

static void adjacent_blocks(void) {
  const size_t size = (size_t)kSteps * kStep;
  unsigned char* data = filled_on(0, size, 1);
  MPI_Datatype type;
  MPI_Type_create_hvector(kSteps, kStep, kStep, MPI_BYTE, &type);
  MPI_Type_commit(&type);
  MPI_Bcast(data, 1, type, 0, MPI_COMM_WORLD);
  verify(data, size, 1);
}

static void pack_size(void) {
  int size;
  MPI_Pack_size(1000, MPI_DOUBLE, MPI_COMM_WORLD, &size);
  require(size >= 8000, "a small size is wrong");
  MPI_Pack_size((1 << 29) + 1000, MPI_DOUBLE, MPI_COMM_WORLD, &size);
  require(size == MPI_UNDEFINED, "the size wrapped");
}

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {
      {"bounds", 1, bounds},
      {"contents", 1, contents},
      {"adjacent-blocks", 2, adjacent_blocks},
      {"pack-size", 1, pack_size},
      {0},
  };
  return run_scenario(argc, argv, scenarios);
}
