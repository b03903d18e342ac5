#include <sys/mman.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <climits>

#include "base/memory_map.hpp"
#include "datatype/layout.hpp"
#include "wrapped/displacements.hpp"

namespace sluice {
namespace {

using Counts = std::vector<Count>;

constexpr Count kPiece = 1100 * kMiB;

// Solid pieces of bytes.
IrregularBuffer buffer_at(Count origin, Access access, const Counts& displacements,
                          Count length = kPiece) {
  IrregularBuffer buffer{origin, access, {}, {}};
  for (const Count displacement : displacements) {
    const Count first = origin + displacement;
    buffer.pieces.push_back({displacement, length, {first, first + length}, true});
  }
  return buffer;
}

// Address space that costs no memory.
class Mapping {
 public:
  static constexpr Count kSize = 4 * kIntRange;

  Mapping()
      : start_(mmap(nullptr, kSize, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)) {}
  ~Mapping() { munmap(start_, kSize); }

  [[nodiscard]] Count middle() const { return address_of(start_) + kSize / 2; }
  void close_lower_half() const { mprotect(start_, kSize / 2, PROT_NONE); }

 private:
  void* start_;
};

const Counts kWrapped{0, kPiece, 2 * kPiece - kIntRange};

TEST_CASE("displacements summed in an int look wrapped, however they were widened", "[wrapped]") {
  const Count third = GENERATE(2 * kPiece - kIntRange, 2 * kPiece);
  CHECK(
      look_wrapped(buffer_at(0, Access::read, {0, kPiece, third, 3 * kPiece - kIntRange}).pieces));
}

TEST_CASE("other displacements do not", "[wrapped]") {
  const Counts given = GENERATE(Counts{0, kPiece, 2 * kPiece}, Counts{0, -kPiece, kPiece},
                                Counts{0, kPiece, 2 * kPiece - kIntRange + 1},
                                Counts{0, kPiece, 2 * kPiece + kIntRange});
  CHECK_FALSE(look_wrapped(buffer_at(0, Access::read, given).pieces));
}

TEST_CASE("a negative displacement is repaired only if no memory is there", "[wrapped]") {
  const Mapping mapping;
  const IrregularBuffer received = buffer_at(mapping.middle(), Access::write, kWrapped);
  CHECK_FALSE(find_wrapped({}, received).received);
  mapping.close_lower_half();
  CHECK(find_wrapped({}, received).received);
}

TEST_CASE("equal displacements are legal to send from, but not to receive at", "[wrapped]") {
  const Mapping mapping;
  const auto sent = buffer_at(mapping.middle() - kIntRange, Access::read, {0, 0}, kIntRange);
  auto received = buffer_at(mapping.middle(), Access::write, {0, 0}, kIntRange);
  CHECK_FALSE(find_wrapped(sent, received).sent);
  CHECK(find_wrapped(sent, received).received);
  for (auto& piece : received.pieces) piece.is_solid = false;  // They may interleave.
  CHECK_FALSE(find_wrapped(sent, received).received);
}

TEST_CASE("a piece that lands in the call's other buffer has wrapped", "[wrapped]") {
  const Mapping mapping;
  const auto sent = buffer_at(mapping.middle() - kPiece, Access::read, {0});
  CHECK(find_wrapped(sent, buffer_at(mapping.middle(), Access::write, kWrapped)).received);
}

TEST_CASE("a buffer reaches as far as its memory allows the access", "[wrapped]") {
  const Count page = sysconf(_SC_PAGESIZE);
  const Count start =
      address_of(mmap(nullptr, 4 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  REQUIRE(mprotect(pointer_to(start), 3 * page, PROT_READ) == 0);
  REQUIRE(mprotect(pointer_to(start), 2 * page, PROT_READ | PROT_WRITE) == 0);
  CHECK(furthest_end(start, Access::write) == start + 2 * page);
  CHECK(furthest_end(start, Access::read) == start + 3 * page);
  CHECK(furthest_end(start + 3 * page, Access::read) == start + 3 * page);
  munmap(pointer_to(start), 4 * page);
}

// The sanitizers replace glibc's malloc.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
TEST_CASE("a large heap block ends before its neighbour, however it is aligned", "[wrapped]") {
  constexpr Count kSize = 64 * kMiB;
  const Count alignment = GENERATE(Count{16}, 64, 4096, 2 * kMiB);
  const Scratch upper(kSize);
  void* const lower = std::aligned_alloc(alignment, kSize);
  const Count room = furthest_end(address_of(lower), Access::write) - address_of(lower);
  CHECK(room >= kSize);
  CHECK(room <= kSize + alignment + 64 * kKiB);
  CHECK(MemoryMap(Access::write).heap_block_at(address_of(lower)));
  std::free(lower);
}
#endif

TEST_CASE("a negative or overflowing size never looks small", "[wrapped]") {
  CHECK(product_or_huge(-1, 0) == kHuge);
  CHECK(product_or_huge(Count{1} << 61, 8) == kHuge);
  CHECK(sum_or_huge(5, -1) == kHuge);
  CHECK(saturate<int>(kIntRange + 1) == INT_MAX);
}

}  // namespace
}  // namespace sluice
