// A balanced binary tree over the places [0, size), rooted at 0. With at most two children each, a
// rank moves every byte at most three times, however many ranks there are.
#pragma once

#include <optional>
#include <vector>

#include "base/count.hpp"

namespace sluice {

// A subtree holds consecutive places: its root, the first child's, and then the second child's. So
// a reduction that folds the children in order keeps the order of the ranks.
struct TreeNode {
  TreeNode(Count size, Count place) {
    Count root = 0;
    Count end = size;
    const auto second_child = [&] { return (root + end + 2) / 2; };
    while (root != place) {
      parent = root;
      if (place < second_child()) {
        end = second_child();
        ++root;
      } else {
        root = second_child();
      }
    }
    for (const Count child : {root + 1, second_child()}) {
      if (child < end) children.push_back(child);
    }
  }

  std::optional<Count> parent;
  std::vector<Count> children;
};

}  // namespace sluice
