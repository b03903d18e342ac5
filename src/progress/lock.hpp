// The one lock over the engine's shared state. docs/architecture.md gives its rule, and test builds
// assert it.
#pragma once

#include <cassert>

#include "base/lifetime.hpp"

namespace sluice {

// Recursive, so that a function need not know whether its caller has it.
class Lock : Immovable {
 public:
  Lock();
  ~Lock();

  // By this thread.
  static bool is_held();

  // Whether a thread has it or waits for it. Pollers then give way, or they would starve one that
  // has work to add.
  static bool is_wanted();
};

// What a thread does while it spins on another, which may need the MPI's own lock to finish.
void yield_to_other_threads();

}  // namespace sluice
