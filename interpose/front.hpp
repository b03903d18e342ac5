// The front is what enters every preloaded process. It knows no MPI type and does nothing until
// an MPI call arrives; from then on each entry point is a few stores and one indirect jump.
#pragma once

#include <atomic>
#include <cstddef>
#include <string_view>

#include "base/record.hpp"

#pragma GCC visibility push(hidden)

namespace sluice::front {

// The stub or profiler that this one call was meant for, or null if it is the MPI's.
void* substitute(const char* name);

// The function that serves the call of this PMPI_ name in this process.
void* resolve(const char* name);

// These hold once resolve() has returned.
bool is_watching();
int watch(const CallRecord& call, void* entry);

// In the static TLS block, which takes no call to reach and is safe in a signal handler.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThreadNotes thread_notes{};

// Every x86 load acquires, and saying so makes GCC copy the arguments that are on the stack.
#ifdef __x86_64__
inline constexpr std::memory_order kAcquire = std::memory_order_relaxed;
#else
inline constexpr std::memory_order kAcquire = std::memory_order_acquire;
#endif

// `Noted` has a bit for each argument that would explain a crash or a hang.
template <const char* Name, int Number, unsigned Noted, bool HasBuffers, class... Words>
class Slot {
 public:
  // The MPI is reached by a tail call, so after a crash its arguments exist nowhere else.
  static int call(Words... words) {
    if constexpr (Noted != 0) note(words...);
    return target_.load(kAcquire)(words...);
  }

 private:
  using Function = int (*)(Words...);

  static int first_call(Words... words) {
    if (void* function = substitute(Name)) return reinterpret_cast<Function>(function)(words...);
    const auto entry = reinterpret_cast<Function>(resolve(Name));
    entry_.store(entry, std::memory_order_relaxed);
    const Function target = is_watching() ? watched : entry;
    // A library that is loaded later may start its stub from a constructor.
    constexpr bool kStarts = std::string_view(Name).starts_with("PMPI_Init");
    if (!kStarts) target_.store(target, std::memory_order_release);
    return target(words...);
  }

  static int watched(Words... words) {
    return watch({Number, {words...}},
                 reinterpret_cast<void*>(entry_.load(std::memory_order_relaxed)));
  }

  [[gnu::always_inline]] static void note(Words... words) {
    CallRecord& notes =
        HasBuffers ? thread_notes.last_with_buffers : thread_notes.last_without_buffers;
    notes.number = Number;
    std::size_t index = 0;
    (((Noted >> index & 1) != 0 ? void(notes.words[index++] = words) : void(index++)), ...);
  }

  static constinit inline std::atomic<Function> target_{first_call};
  static constinit inline std::atomic<Function> entry_{};
};

}  // namespace sluice::front

#pragma GCC visibility pop
