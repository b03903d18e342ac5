// What the real-size programs share: guarded buffers, a checked pattern, and a main that runs the
// scenario named on the command line.
#pragma once

#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

static int rank;

// Not MPI_Abort, after which Hydra may drop what was printed.
static inline void fail(const char* what) {
  fprintf(stderr, "rank %d: %s\n", rank, what);
  exit(1);
}

static inline void require(int condition, const char* otherwise) {
  if (!condition) fail(otherwise);
}

// Zeroed memory with 4 GiB of nothing on either side, so that a wrapped offset always faults.
static inline unsigned char* allocate(size_t size) {
  const size_t guard = 4 * GIB;
  unsigned char* region =
      mmap(NULL, size + 2 * guard, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  require(region != MAP_FAILED && mprotect(region + guard, size, PROT_READ | PROT_WRITE) == 0,
          "out of memory");
  madvise(region + guard, size, MADV_HUGEPAGE);  // Page faults would take most of the time.
  return region + guard;
}

// The pattern repeats a tile, so it is written and checked at the speed of memcpy. The tile's
// length is prime, so a piece that lands a chunk or 2^32 bytes away is noticed.
enum { kTile = 65521 };

static inline const unsigned char* tile(int seed, unsigned mask) {
  static unsigned char bytes[kTile];
  uint32_t state = seed;
  for (int i = 0; i < kTile; ++i) {
    state = state * 1664525 + 1013904223;
    bytes[i] = ((state >> 24) | 0x11) & mask;
  }
  return bytes;
}

static inline size_t tile_length(size_t left) { return left < kTile ? left : kTile; }

static inline void fill_masked(unsigned char* data, size_t size, int seed, unsigned mask) {
  const unsigned char* pattern = tile(seed, mask);
  for (size_t at = 0; at < size; at += kTile) memcpy(data + at, pattern, tile_length(size - at));
}

static inline void fill(unsigned char* data, size_t size, int seed) {
  fill_masked(data, size, seed, 0xFF);
}

// For reductions on two ranks: what they write sums, or xors, to the pattern.
static inline void fill_share(unsigned char* data, size_t size, int seed) {
  fill_masked(data, size, seed, rank == 0 ? 0x0F : 0xF0);
}

// A buffer that holds the pattern on `owner`, and zeros on the other ranks.
static inline unsigned char* filled_on(int owner, size_t size, int seed) {
  unsigned char* data = allocate(size);
  if (rank == owner) fill(data, size, seed);
  return data;
}

static inline void verify(const unsigned char* data, size_t size, int seed) {
  const unsigned char* pattern = tile(seed, 0xFF);
  for (size_t at = 0; at < size; at += kTile) {
    require(memcmp(data + at, pattern, tile_length(size - at)) == 0, "wrong data");
  }
}

// Piece i holds the pattern of seed i.
static inline void fill_pieces(unsigned char* data, size_t piece, int pieces) {
  for (int i = 0; i < pieces; ++i) fill(data + i * piece, piece, i);
}

static inline void verify_pieces(const unsigned char* data, size_t piece, int pieces) {
  for (int i = 0; i < pieces; ++i) verify(data + i * piece, piece, i);
}

static inline void verify_length(const MPI_Status* status, size_t size) {
  MPI_Count received;
  MPI_Get_elements_x(status, MPI_BYTE, &received);
  require((size_t)received == size, "wrong length in the status");
}

struct Scenario {
  const char* name;
  int ranks;
  void (*run)(void);
};

// `scenarios` ends with an entry of zeros. Prints "NAME: verified" once every rank has passed.
static inline int run_scenario(int argc, char** argv, const struct Scenario* scenarios) {
  int ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  require(argc == 2, "name one scenario");
  while (scenarios->name && strcmp(scenarios->name, argv[1]) != 0) ++scenarios;
  require(scenarios->name != NULL, "no such scenario");
  require(ranks == scenarios->ranks, "wrong number of ranks for this scenario");
  scenarios->run();
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) printf("%s: verified\n", scenarios->name);
  return MPI_Finalize();
}
