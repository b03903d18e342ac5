// Puts code round functions of the MPI's for the jobs that need it, at no cost to the others.
#pragma once

#include <type_traits>
#include <utility>

namespace sluice::lifecycle {

template <class Around, auto& Function, class = std::remove_reference_t<decltype(Function)>>
struct Wrapper;

template <class Around, auto& Function, class... Arguments>
struct Wrapper<Around, Function, int (*)(Arguments...)> {
  static void install() {
    if (Function == nullptr) return;
    wrapped = Function;
    Function = [](Arguments... arguments) { return Around::call(wrapped, arguments...); };
  }

  static inline int (*wrapped)(Arguments...) = nullptr;
};

// Each of these pointers in `real` then leads to Around::call(function, arguments...). Only once.
template <class Around, auto&... Functions>
void wrap_calls() {
  (Wrapper<Around, Functions>::install(), ...);
}

}  // namespace sluice::lifecycle
