// Finds the MPI library that this process has loaded.
#pragma once

namespace sluice::front {

struct MpiLibrary {
  void* handle = nullptr;
  const char* path = nullptr;
  const char* abi = nullptr;  // The name of its back end; null if there is none.
};

// The handle is null when no MPI is loaded.
MpiLibrary find_mpi();

}  // namespace sluice::front
