#include "collective/runs.hpp"

#include <catch2/catch.hpp>

#include "collective/binomial.hpp"

using sluice::collective::Links;
using sluice::collective::links_in_order;

namespace {

// Walks a subtree in order, expecting its ranks from `next` on. Returns its height.
int walk_in_order(int size, int run, int rank, int& next) {
  const Links links = links_in_order(size, rank, run);
  const auto visit = [&](std::optional<int> child) {
    if (!child) return 0;
    REQUIRE(links_in_order(size, *child, run).parent == rank);
    return walk_in_order(size, run, *child, next);
  };
  REQUIRE(links.has_lower_ranks == (next > 0));
  const int left = visit(links.left);
  REQUIRE(rank == next++);
  const int right = visit(links.right);
  REQUIRE(links.has_higher_ranks == (next < size));
  return std::max(left, right) + 1;
}

int children_of(const Links& links) { return (links.left ? 1 : 0) + (links.right ? 1 : 0); }

}  // namespace

TEST_CASE("two trees keep the order, are shallow, and give no rank over two children", "[tree]") {
  const int size = GENERATE(range(1, 40), 1000);
  for (const int run : {0, 1}) {
    int next = 0;
    const int height = walk_in_order(size, run, links_in_order(size, 0, run).top, next);
    REQUIRE(next == size);
    REQUIRE(height <= static_cast<int>(std::bit_width(size + 1U)));
  }
  for (int rank = 0; rank < size; ++rank) {
    REQUIRE(children_of(links_in_order(size, rank, 0)) *
                children_of(links_in_order(size, rank, 1)) ==
            0);
  }
}

TEST_CASE("a binomial tree reaches each place once, in subtrees of bounded size", "[tree]") {
  using sluice::collective::parent_of;
  using sluice::collective::subtree_size;
  const int size = GENERATE(1, 17, 1024, 1025, 5000);
  int edges = 0;
  for (int place = 0; place < size; ++place) {
    const int end = place + subtree_size(place, size);
    REQUIRE((place == 0 || end - place <= 1024));
    int child = place + 1;
    for (; child < end; child += subtree_size(child, size), ++edges) {
      REQUIRE(parent_of(child) == place);
    }
    REQUIRE(child == end);
  }
  REQUIRE(edges == size - 1);
}
