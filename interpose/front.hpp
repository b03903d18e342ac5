// The front is what enters every preloaded process. It knows no MPI type and does nothing until
// an MPI call arrives; from then on each entry point is one indirect jump.
#pragma once

#include <atomic>
#include <string_view>

#include "base/record.hpp"

#pragma GCC visibility push(hidden)

namespace sluice::front {

// The stub or profiler that this one call was meant for, or null if it is the MPI's.
void* substitute(const char* name);

// The function that serves the call of this PMPI_ name in this process.
void* resolve(const char* name);

// Every x86 load acquires, and saying so makes GCC copy the arguments that are on the stack.
#ifdef __x86_64__
inline constexpr std::memory_order kAcquire = std::memory_order_relaxed;
#else
inline constexpr std::memory_order kAcquire = std::memory_order_acquire;
#endif

template <const char* Name, class... Words>
class Slot {
 public:
  static int call(Words... words) { return target_.load(kAcquire)(words...); }

 private:
  using Function = int (*)(Words...);

  // It ends in a jump, so that the back end sees the program's return address.
  static int first_call(Words... words) {
    if (void* function = substitute(Name)) return reinterpret_cast<Function>(function)(words...);
    const auto target = reinterpret_cast<Function>(resolve(Name));
    // A library that is loaded later may start its stub from a constructor.
    constexpr bool kStarts = std::string_view(Name).starts_with("PMPI_Init");
    if (!kStarts) target_.store(target, std::memory_order_release);
    return target(words...);
  }

  static constinit inline std::atomic<Function> target_{first_call};
};

}  // namespace sluice::front

#pragma GCC visibility pop
