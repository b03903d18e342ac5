#include "find_mpi.hpp"

#include <dlfcn.h>
#include <link.h>

namespace sluice::front {
namespace {

// Every MPI defines this, and neither Sluice nor the usual profilers do.
constexpr const char* kLandmark = "PMPI_Get_version";

// Python loads its MPI outside the global scope, so each loaded library has to be asked.
void* landmark_in_any_library() {
  void* program = dlopen(nullptr, RTLD_LAZY);
  link_map* library = nullptr;
  dlinfo(program, RTLD_DI_LINKMAP, &library);
  void* landmark = nullptr;
  for (; library != nullptr && landmark == nullptr; library = library->l_next) {
    if (void* handle = dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD)) {
      landmark = dlsym(handle, kLandmark);
      dlclose(handle);
    }
  }
  dlclose(program);
  return landmark;
}

// An MPI 5 library that was built for its own ABI has the query too, and answers -1.
bool has_standard_abi(void* handle) {
  auto* query = reinterpret_cast<int (*)(int*, int*)>(dlsym(handle, "PMPI_Abi_get_version"));
  int major = -1;
  int minor = -1;
  return query != nullptr && query(&major, &minor) == 0 && major == 1;
}

const char* abi_of(void* handle) {
  if (dlsym(handle, "MPIR_Dup_fn") != nullptr) return "mpich";
  if (has_standard_abi(handle)) return "standard";
  if (dlsym(handle, "ompi_mpi_comm_world") != nullptr) return "openmpi";
  return nullptr;
}

}  // namespace

MpiLibrary find_mpi() {
  void* landmark = dlsym(RTLD_NEXT, kLandmark);
  if (landmark == nullptr) landmark = landmark_in_any_library();
  Dl_info place{};
  if (landmark == nullptr || dladdr(landmark, &place) == 0) return {};
  void* handle = dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  return {handle, place.dli_fname, abi_of(handle)};
}

}  // namespace sluice::front
