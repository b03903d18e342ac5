// The front is what enters every preloaded process. It knows no MPI type and does nothing until
// an MPI call arrives; from then on each entry point is one indirect jump.
#pragma once

#include <atomic>
#include <cstdint>

#pragma GCC visibility push(hidden)

namespace sluice::front {

// Every MPI argument travels in one general register or stack slot, whatever its type.
using Word = std::uintptr_t;

// The function that serves the call of this PMPI_ name in this process.
void* resolve(const char* name);

template <const char* Name, class... Words>
class Slot {
 public:
  static int call(Words... words) { return target_.load(std::memory_order_acquire)(words...); }

 private:
  using Function = int (*)(Words...);

  static int first_call(Words... words) {
    target_.store(reinterpret_cast<Function>(resolve(Name)), std::memory_order_release);
    return call(words...);
  }

  static constinit inline std::atomic<Function> target_{first_call};
};

}  // namespace sluice::front

#pragma GCC visibility pop
