// How Sluice's own broadcasts and reductions flow. The vector is cut into runs, and each run goes
// up or down a tree of its own, with many runs under way at once. With n bytes, p ranks and runs of
// s bytes, every rank then sends and receives about n bytes for each direction:
//
//   two trees   n + 2 s log2 p     Even runs take one binary tree and odd runs another, whose inner
//                                  nodes are the first one's leaves. Both keep the ranks' order.
//   a ring      n (p - 1) / p      Each run takes a chain that ends at another rank. It fills in p
//                                  steps, so it is for few ranks, and ops that commute.
#pragma once

#include <algorithm>
#include <bit>
#include <deque>
#include <optional>

#include "base/count.hpp"
#include "datatype/layout.hpp"
#include "progress/task.hpp"

namespace sluice::collective {

// Up to here a ring is better than two trees, and each call of the MPI's own ends soon.
inline constexpr int kMostRanksInRing = 64;

// One rank's neighbours in the tree of one run. In order, its subtree is left, itself, right.
struct Links {
  int top = 0;
  std::optional<int> parent;
  std::optional<int> left;
  std::optional<int> right;
  bool has_lower_ranks = false;  // Than those of its subtree.
  bool has_higher_ranks = false;
};

// A search tree in which a rank stands the higher, the more zeros its number ends in. The second
// tree numbers the ranks from 2, so that the leaves are the others.
constexpr Links links_in_order(int size, int rank, Count run) {
  const unsigned shift = 1 + run % 2;
  const auto top_of = [&](int first, int last) {
    const unsigned below = first + shift - 1;
    const unsigned highest = last + shift - 1;
    return static_cast<int>((highest & -std::bit_floor(below ^ highest)) - shift);
  };
  Links links;
  links.top = top_of(0, size);
  int first = 0;
  int last = size;
  for (int node = links.top; node != rank; node = top_of(first, last)) {
    links.parent = node;
    (rank < node ? last : first) = rank < node ? node : node + 1;
  }
  if (first < rank) links.left = top_of(first, rank);
  if (rank + 1 < last) links.right = top_of(rank + 1, last);
  links.has_lower_ranks = first > 0;
  links.has_higher_ranks = last < size;
  return links;
}

// The two trees over the other ranks, with `root` above both.
constexpr Links links_below(int root, int size, int rank, Count run) {
  const auto rank_at = [&](std::optional<int> place) {
    return place ? std::optional(static_cast<int>((Count{root} + 1 + *place) % size)) : place;
  };
  Links links;
  links.top = root;
  if (rank != root) {
    const Links below = links_in_order(size - 1, rank - root - 1 + (rank < root ? size : 0), run);
    links.parent = rank_at(below.parent).value_or(root);
    links.left = rank_at(below.left);
    links.right = rank_at(below.right);
  } else if (size > 1) {
    links.right = rank_at(links_in_order(size - 1, 0, run).top);
  }
  return links;
}

// The chain that starts after `top`, and goes round to it.
constexpr Links links_round_ring(int top, int size, int rank) {
  const int previous = (rank + size - 1) % size;
  Links links;
  links.top = top;
  if (rank != top) links.parent = (rank + 1) % size;
  if (previous != top) links.right = previous;
  return links;
}

// The transfers of a run have tags of their own, since runs overtake each other.
enum class Phase { up, across, down };

constexpr int tag_of(Count run, Phase phase) {
  return static_cast<int>(run % (1 << 28) * 3) + static_cast<int>(phase);
}

// The length of a run, and how many may be under way.
struct Window {
  // Runs are as long as leaves the time to fill the trees a small part of the whole.
  static Window for_trees(Count bytes, int ranks) {
    const Count depth = std::bit_width(static_cast<unsigned>(ranks));
    return within_memory(bytes / (128 * depth), 6 * depth);
  }

  // Two turns of the ring overlap.
  static Window for_ring(Count bytes, int ranks) {
    return within_memory(bytes / (64 * Count{ranks}), 2 * Count{ranks});
  }

  // A run takes up to four buffers of its length.
  static constexpr Count kMostBytes = 8 * kMiB;

  Count run_bytes;
  Count runs;

 private:
  static Window within_memory(Count run_bytes, Count runs) {
    constexpr Count kShortest = 60 * kKiB;  // Still eager over TCP.
    return {std::clamp(std::min(run_bytes, kMostBytes / runs), kShortest, 512 * kKiB), runs};
  }
};

// Runs step(0) to step(count - 1), starting each once that `width` before it has ended.
// If one fails, the others are left in `running`.
Task in_window(std::deque<Task>& running, Count count, Count width, auto step) {
  for (Count index = 0; index < count; ++index) {
    if (std::ssize(running) == width) {
      co_await running.front();
      running.pop_front();
    }
    running.push_back(step(index));
  }
  for (const Task& task : running) co_await task;
}

// Runs step(part, run) for each run of data that goes down two trees.
Task in_runs(Block data, int ranks, auto step) {
  const Window window = Window::for_trees(data.size(), ranks);
  const Count length = window.run_bytes;
  std::deque<Task> running;
  const auto step_on_part = [&](Count run) {
    return step(slice(data, run * length, std::min((run + 1) * length, data.size())), run);
  };
  co_await in_window(running, divide_up(data.size(), length), window.runs, step_on_part);
}

}  // namespace sluice::collective
