// What the probe's loader hands to the module of the MPI's ABI, and how both call into libraries.
#pragma once

#include <dlfcn.h>

#include <chrono>
#include <string_view>

#include "base/count.hpp"

namespace sluice::probe {

struct Climb {
  std::string_view operation;
  bool on_device = false;
  Count first = 0;  // The sizes double from this one, as far as `last` and free memory allow.
  Count last = 0;
  std::chrono::milliseconds patience{};
};

// Calls a function of the MPI or a GPU runtime, neither of which is linked. Each argument must
// have exactly the type of its parameter. Both return 0 for success.
template <class... Arguments>
int call(const char* name, Arguments... arguments) {
  auto* function = reinterpret_cast<int (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name));
  return function != nullptr ? function(arguments...) : -1;
}

}  // namespace sluice::probe

extern "C" int sluice_probe_climb(const sluice::probe::Climb& climb);
