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

constexpr Count kPiece = 1500 * kMiB;

TEST_CASE("displacements summed in an int become the true sums", "[wrapped]") {
  const Count third = GENERATE(2 * kPiece - kIntRange, 2 * kPiece);
  Counts displacements{0, kPiece, 12345, third, 3 * kPiece - kIntRange};
  CHECK(unwrap_displacements(displacements, {kPiece, kPiece, 0, kPiece, kPiece}));
  CHECK(displacements[3] == 2 * kPiece);
  CHECK(displacements[4] == 3 * kPiece);
}

TEST_CASE("other displacements stay", "[wrapped]") {
  const Counts given = GENERATE(Counts{0, kPiece, 2 * kPiece}, Counts{0, -kPiece, kPiece},
                                Counts{0, kPiece, 2 * kPiece - kIntRange + 1},
                                Counts{0, kPiece, 2 * kPiece + kIntRange});
  Counts displacements = given;
  CHECK_FALSE(unwrap_displacements(displacements, {kPiece, kPiece, kPiece}));
  CHECK(displacements == given);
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

// AddressSanitizer replaces glibc's malloc.
#ifndef __SANITIZE_ADDRESS__
TEST_CASE("a large malloc block ends before its neighbour", "[wrapped]") {
  const Scratch upper(64 * kMiB);
  const Scratch lower(64 * kMiB);
  const Count start = address_of(lower.data());
  CHECK(furthest_end(start, Access::write) - start == Approx(64 * kMiB).margin(64 * kKiB));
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
