// The generated tables of a back end.
#pragma once

#include <span>

namespace sluice {

struct Import {
  const char* name;
  void* pointer;  // The address of the function pointer in `real`.
  bool required;
};

struct Export {
  const char* name;
  void* entry;
};

std::span<const Import> imports();
std::span<const Export> exports();

}  // namespace sluice
