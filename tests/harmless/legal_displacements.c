// Seeded v- and w-calls that are legal, though many have displacements that equal their running
// sums modulo 2^32. Usage: legal_displacements SEED ROUNDS
#include <stdint.h>
#include <sys/mman.h>

#include "scenario.h"

enum { kMostRanks = 8, kPiece = 1024 };

static const int64_t kGiB = (int64_t)1 << 30;
static unsigned seed;

static int64_t below(int64_t bound) { return rand_r(&seed) % bound; }

// The middle of address space that costs no memory.
static char* far_from_both_ends(void) {
  char* start = mmap(NULL, 128 * kGiB, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  EXPECT(start != MAP_FAILED);
  return start + 64 * kGiB;
}

// One piece for each rank, whose data lies at `offsets` from the buffer.
struct Side {
  int counts[kMostRanks];
  int displacements[kMostRanks];
  MPI_Datatype types[kMostRanks];
  int64_t offsets[kMostRanks];
};

enum Order { kAsIfWrapped, kEqual, kNegative, kPermuted, kOverlapping, kOrders };

static int displacement(enum Order order, int piece, int64_t length) {
  if (order == kAsIfWrapped) return (int)(uint32_t)(piece * length);
  if (order == kNegative) return -piece * kPiece;
  if (order == kPermuted) return (ranks - 1 - piece) * kPiece;
  return order == kOverlapping ? piece * kPiece / 2 : 0;
}

static MPI_Datatype piece_type(MPI_Aint shift, MPI_Aint extent) {
  MPI_Datatype shifted;
  MPI_Datatype resized;
  MPI_Type_create_hindexed_block(1, kPiece, &shift, MPI_BYTE, &shifted);
  MPI_Type_create_resized(shifted, 0, extent, &resized);
  MPI_Type_free(&shifted);
  MPI_Type_commit(&resized);
  return resized;
}

// As in a transpose by subarrays, the types keep apart what has to be.
static struct Side for_w_call(int may_overlap) {
  struct Side side;
  const int64_t extent = (1 + below(4)) * 2 * kGiB;
  const enum Order order = below(2) == 0 ? kAsIfWrapped : (enum Order)below(kOrders);
  const int64_t spacing = may_overlap && below(2) == 0 ? 0 : 16 * kPiece;
  for (int i = 0; i < ranks; ++i) {
    side.counts[i] = 1;
    side.displacements[i] = displacement(order, i, extent);
    side.types[i] = piece_type(i * spacing, extent);
    side.offsets[i] = side.displacements[i] + i * spacing;
  }
  return side;
}

static struct Side for_v_call(int may_overlap) {
  struct Side side;
  const int64_t extent = (1 + below(2)) * 2 * kGiB;
  const enum Order order = may_overlap ? kEqual + below(kOrders - 1) : kNegative + below(2);
  for (int i = 0; i < ranks; ++i) {
    side.counts[i] = 1;
    side.displacements[i] = displacement(order, i, 0) / kPiece;
    side.types[i] = piece_type(0, extent);
    side.offsets[i] = side.displacements[i] * extent;
  }
  return side;
}

// Every byte has a value by its address, so that pieces may overlap.
static char value_at(int64_t offset, int owner, int round) {
  return (char)((uint64_t)offset % 251 + (uint64_t)offset / kGiB + 31 * (uint64_t)owner + round);
}

static void exchange(char* out, char* in, int round) {
  const int is_w = round % 4 != 0;
  struct Side sent = is_w ? for_w_call(1) : for_v_call(1);
  struct Side received = is_w ? for_w_call(0) : for_v_call(0);
  for (int i = 0; i < ranks; ++i) {
    for (int64_t at = sent.offsets[i]; at < sent.offsets[i] + kPiece; ++at)
      out[at] = value_at(at, rank, round);
  }
  if (is_w) {
    MPI_Alltoallw(out, sent.counts, sent.displacements, sent.types, in, received.counts,
                  received.displacements, received.types, WORLD);
  } else {
    MPI_Alltoallv(out, sent.counts, sent.displacements, sent.types[0], in, received.counts,
                  received.displacements, received.types[0], WORLD);
  }
  for (int i = 0; i < ranks; ++i) {
    for (int at = 0; at < kPiece; ++at)
      EXPECT(in[received.offsets[i] + at] == value_at(sent.offsets[rank] + at, i, round));
    MPI_Type_free(&sent.types[i]);
    MPI_Type_free(&received.types[i]);
  }
}

int main(int argc, char** argv) {
  start();
  EXPECT(argc == 3 && ranks <= kMostRanks);
  seed = atoi(argv[1]);
  char* out = far_from_both_ends();
  char* in = far_from_both_ends();
  for (int round = 0; round < atoi(argv[2]); ++round) exchange(out, in, round);
  if (rank == 0) puts("finished");
  MPI_Barrier(WORLD);
  return MPI_Finalize();
}
