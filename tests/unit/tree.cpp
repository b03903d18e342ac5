#include "base/tree.hpp"

#include <algorithm>
#include <bit>
#include <catch2/catch.hpp>

using sluice::Count;
using sluice::TreeNode;

namespace {

// Walks a subtree, expecting its places in order from `next` on. Returns its height.
int walk(Count size, Count place, Count& next) {
  REQUIRE(place == next++);
  const TreeNode node(size, place);
  REQUIRE(node.children.size() <= 2);
  int height = 0;
  for (const Count child : node.children) {
    REQUIRE(TreeNode(size, child).parent == place);
    height = std::max(height, walk(size, child, next));
  }
  return height + 1;
}

}  // namespace

TEST_CASE("the tree of a schedule is balanced, and holds every rank once and in order", "[tree]") {
  const unsigned size = GENERATE(range(1U, 40U), 100'000U);
  Count next = 0;
  REQUIRE(!TreeNode(size, 0).parent);
  REQUIRE(walk(size, 0, next) == static_cast<int>(std::bit_width(size)));
  REQUIRE(next == size);
}
