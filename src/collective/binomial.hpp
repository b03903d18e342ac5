// A binomial tree over the places [0, size), rooted at 0. A subtree holds consecutive places, and
// its children follow each other from the next place on. Subtrees stop growing at 1,024 places,
// which bounds what a rank keeps for others.
#pragma once

#include <algorithm>

namespace sluice::collective {

inline constexpr int kMostPlacesInSubtree = 1024;

constexpr int subtree_size(int place, int size) {
  return place == 0 ? size : std::min({place & -place, kMostPlacesInSubtree, size - place});
}

constexpr int parent_of(int place) {
  return place % kMostPlacesInSubtree == 0 ? 0 : place & (place - 1);
}

}  // namespace sluice::collective
