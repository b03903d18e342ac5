#include "back.hpp"

#include <cstring>

#include "base/link.hpp"

const char* sluice_bind() {
  for (const sluice::Import& wanted : sluice::imports()) {
    void* function = sluice_mpi_function(wanted.name);
    if (function == nullptr && wanted.required) return wanted.name;
    std::memcpy(wanted.pointer, &function, sizeof function);
  }
  return nullptr;
}

void* sluice_entry(const char* name) {
  for (const sluice::Export& offered : sluice::exports()) {
    if (std::strcmp(offered.name, name) == 0) return offered.entry;
  }
  return nullptr;
}
