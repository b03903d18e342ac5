#include "modules.hpp"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "lookup.hpp"

namespace sluice::front {

void* open_module(const char* name) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&open_module), &self);
  std::array<char, PATH_MAX> path{};
  if (realpath(self.dli_fname, path.data()) == nullptr) path = {'/'};
  char* file = std::strrchr(path.data(), '/') + 1;
  std::snprintf(file, path.data() + path.size() - file, "sluice/%s.so", name);
  return dlopen(path.data(), RTLD_NOW | RTLD_LOCAL);
}

// Two threads may both read them. A lock here could deadlock with the loader's.
FrontSettings front_settings() {
  static std::atomic<bool> is_read = false;
  static std::atomic<bool> is_disabled = false;
  static std::atomic<bool> hooks_python = true;
  if (void* const reader = is_read ? nullptr : open_module("settings")) {
    const FrontSettings read = reinterpret_cast<decltype(&sluice_front_settings)>(
        lookup(reader, "sluice_front_settings"))();
    is_disabled = read.is_disabled;
    hooks_python = read.hooks_python;
    dlclose(reader);
  }
  is_read = true;
  return {is_disabled, hooks_python};
}

}  // namespace sluice::front
