#include "find_mpi.hpp"

#include <dlfcn.h>

#include <atomic>

#include "lookup.hpp"

namespace sluice::front {
namespace {

std::atomic<void*> chosen_landmark = nullptr;

// An MPI 5 library that was built for its own ABI has the query too, and answers -1.
bool has_standard_abi(void* handle) {
  auto* query = reinterpret_cast<int (*)(int*, int*)>(lookup(handle, "PMPI_Abi_get_version"));
  int major = -1;
  int minor = -1;
  return query != nullptr && query(&major, &minor) == 0 && major == 1;
}

const char* abi_of(void* handle) {
  if (lookup(handle, "MPIR_Dup_fn") != nullptr) return "mpich";
  if (has_standard_abi(handle)) return "standard";
  if (lookup(handle, "ompi_mpi_comm_world") != nullptr) return "openmpi";
  return nullptr;
}

}  // namespace

std::optional<Object> find_mpi() {
  void* landmark = chosen_landmark;
  if (landmark == nullptr) landmark = lookup(RTLD_NEXT, kLandmark);
  if (landmark != nullptr) return object_at(landmark);
  // Python loads its MPI outside the global scope.
  return find_object([](const Object& object) { return object.definition(kLandmark) != nullptr; });
}

MpiLibrary adopt_mpi() {
  const auto mpi = find_mpi();
  if (!mpi) return {};
  void* handle = dlopen(mpi->path, RTLD_LAZY | RTLD_NOLOAD);
  chosen_landmark = mpi->definition(kLandmark);
  return {handle, mpi->path, abi_of(handle)};
}

}  // namespace sluice::front
