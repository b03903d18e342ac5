#include "front.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/link.hpp"
#include "find_mpi.hpp"

namespace sluice::front {
namespace {

MpiLibrary mpi;
decltype(&sluice_entry) back_end = nullptr;
decltype(&sluice_watch) watcher = nullptr;
Scrutiny wanted_scrutiny = Scrutiny::none;

// The MPI cannot be asked, so that one rank speaks for the job; the launcher can.
bool is_first_rank() {
  for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"}) {
    if (const char* rank = std::getenv(name)) return std::strcmp(rank, "0") == 0;
  }
  return true;
}

void stand_aside(const char* reason, const char* detail) {
  if (!is_first_rank()) return;
  std::fprintf(stderr,
               "sluice: cannot serve %s: %s%s.\n"
               "sluice: Every call is forwarded unsplit. Sluice serves MPI 3 and later in the "
               "MPICH, Open MPI and standard ABIs; build it with this MPI's mpicc on the PATH.\n",
               mpi.path, reason, detail);
}

// Back ends are found relative to this library, so that an installed tree can be moved.
void* open_back_end() {
  Dl_info self{};
  dladdr(&mpi, &self);
  std::array<char, PATH_MAX> path{};
  if (realpath(self.dli_fname, path.data()) == nullptr) path = {'/'};
  char* file = std::strrchr(path.data(), '/') + 1;
  std::snprintf(file, path.data() + path.size() - file, "sluice/%s.so", mpi.abi);
  return dlopen(path.data(), RTLD_NOW | RTLD_LOCAL);
}

void attach() {
  mpi = find_mpi();
  if (mpi.handle == nullptr) {
    std::fputs(
        "sluice: the program calls MPI but has loaded no MPI library. Link it with its MPI's "
        "shared library.\n",
        stderr);
    std::exit(EXIT_FAILURE);
  }
  // The wrapper warns if this file outlives the job.
  if (const char* unattached = std::getenv("_SLUICE_UNATTACHED")) unlink(unattached);
  if (mpi.abi == nullptr) return stand_aside("its ABI is unknown", "");
  void* library = open_back_end();
  if (library == nullptr) return stand_aside("its back end does not load: ", dlerror());
  const auto bind = reinterpret_cast<decltype(&sluice_bind)>(dlsym(library, "sluice_bind"));
  if (const char* missing = bind()) return stand_aside("it lacks ", missing);
  back_end = reinterpret_cast<decltype(back_end)>(dlsym(library, "sluice_entry"));
  watcher = reinterpret_cast<decltype(watcher)>(dlsym(library, "sluice_watch"));
  wanted_scrutiny =
      reinterpret_cast<decltype(&sluice_scrutiny)>(dlsym(library, "sluice_scrutiny"))();
}

}  // namespace

void* resolve(const char* name) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, attach);
  void* function = back_end != nullptr ? back_end(name) : sluice_mpi_function(name);
  if (function == nullptr) {
    std::fprintf(stderr, "sluice: %s has no %s, and Sluice cannot supply it on this MPI.\n",
                 mpi.path, name + 1);
    std::exit(EXIT_FAILURE);
  }
  return function;
}

Scrutiny scrutiny() { return wanted_scrutiny; }

int watch(const CallRecord& call, void* entry) { return watcher(call, entry); }

}  // namespace sluice::front

sluice::ThreadNotes* sluice_thread_notes() { return &sluice::front::thread_notes; }

void* sluice_mpi_function(const char* name) {
  void* own = dlsym(sluice::front::mpi.handle, name);
  void* next = own != nullptr ? dlsym(RTLD_NEXT, name) : nullptr;
  dlerror();  // A miss is not the program's error to find.
  return next != nullptr ? next : own;
}

void* sluice_mpi_object(const char* name) {
  void* global = dlsym(RTLD_DEFAULT, name);
  return global != nullptr ? global : dlsym(sluice::front::mpi.handle, name);
}
