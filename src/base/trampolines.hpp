// MPI passes its callbacks no state. So to put a wrapper round the program's functions, each needs
// an entry point of its own.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <utility>

namespace sluice {

inline constexpr std::size_t kTrampolines = 128;

template <auto Wrapper>
class Trampolines;

template <class Result, class Target, class... Arguments, Result (*Wrapper)(Target*, Arguments...)>
class Trampolines<Wrapper> {
 public:
  using Entry = Result(Arguments...);

  // A function that calls Wrapper(target, ...), or null if other targets have taken them all.
  static Entry* to(Target* target) {
    static constexpr auto kEntries = entries(std::make_index_sequence<kTrampolines>());
    for (std::size_t i = 0; i < kTrampolines; ++i) {
      Target* held = nullptr;
      if (targets_[i].compare_exchange_strong(held, target) || held == target) return kEntries[i];
    }
    return nullptr;
  }

 private:
  template <std::size_t Index>
  static Result entry(Arguments... arguments) {
    return Wrapper(targets_[Index].load(), arguments...);
  }

  template <std::size_t... Index>
  static constexpr std::array<Entry*, kTrampolines> entries(std::index_sequence<Index...> /*all*/) {
    return {entry<Index>...};
  }

  static inline std::array<std::atomic<Target*>, kTrampolines> targets_{};
};

}  // namespace sluice
