// Finds the MPI library that this process has loaded.
#pragma once

#include <optional>

#include "object.hpp"

#pragma GCC visibility push(hidden)

namespace sluice::front {

// Every MPI defines this, and neither Sluice, the usual profilers nor the usual stubs do.
inline constexpr const char* kLandmark = "PMPI_Get_version";

struct MpiLibrary {
  void* handle = nullptr;
  const char* path = nullptr;
  const char* abi = nullptr;  // The name of its back end; null if there is none.
};

// The MPI that Sluice serves, or would if it were called now.
std::optional<Object> find_mpi();

// Makes that choice final, and keeps the library loaded. The handle is null when there is no MPI.
MpiLibrary adopt_mpi();

}  // namespace sluice::front

#pragma GCC visibility pop
