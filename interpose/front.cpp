#include "front.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "base/link.hpp"
#include "bindings.hpp"
#include "build_facts.hpp"
#include "find_mpi.hpp"
#include "lookup.hpp"
#include "modules.hpp"

namespace sluice::front {
namespace {

MpiLibrary mpi;
decltype(&sluice_entry) back_end = nullptr;

// For the calls of a thread that has no place in the record yet.
constinit ThreadRecord unrecorded{};

// The MPI cannot be asked, so that one rank speaks for the job; the launcher can.
bool is_first_rank() {
  for (const char* name : {SLUICE_RANK_VARIABLES}) {
    if (const char* rank = std::getenv(name)) return std::strcmp(rank, "0") == 0;
  }
  return true;
}

constexpr const char* kRebuild =
    "Sluice serves MPI 3 and later in the MPICH, Open MPI and standard ABIs; build it with this "
    "MPI's mpicc on the PATH";

void stand_aside(const char* reason, const char* detail, const char* cure = kRebuild) {
  if (!is_first_rank()) return;
  std::fprintf(stderr,
               "sluice: cannot serve %s: %s%s.\n"
               "sluice: Every call is forwarded unsplit. %s.\n",
               mpi.path, reason, detail, cure);
}

// The wrapper warns if this file outlives the job.
void remove_witness() {
  if (const char* unattached = std::getenv("_SLUICE_UNATTACHED")) unlink(unattached);
}

// The return address in the code that called Sluice.
const void* caller() {
  std::array<void*, 16> frames{};
  backtrace(frames.data(), frames.size());
  const Object sluice = this_library();
  const auto is_own = [&](const void* frame) { return sluice.holds(frame); };
  // A sanitizer's frame may come first.
  const auto* const found =
      std::find_if_not(std::ranges::find_if(frames, is_own), frames.end(), is_own);
  return found != frames.end() ? *found : nullptr;
}

// For a process with no MPI: the stub of this PMPI_ name, in whichever library has one.
void* any_stub(const char* name) {
  const std::size_t sluice = this_library().place;
  void* stub = nullptr;
  find_object([&](const Object& object) {
    if (object.place <= sluice) return false;
    stub = object.definition(name);
    if (stub == nullptr) stub = object.definition(name + 1);
    return stub != nullptr;
  });
  return stub;
}

int fail_for_lack_of_mpi() { return 1; }

void attach() {
  mpi = adopt_mpi();
  if (mpi.handle == nullptr) {
    std::fputs(
        "sluice: the program calls MPI but has loaded no MPI library. Link it with its MPI's "
        "shared library.\n",
        stderr);
    std::exit(EXIT_FAILURE);
  }
  remove_witness();
  if (front_settings().is_disabled) return;
  if (mpi.abi == nullptr) return stand_aside("its ABI is unknown", "");
  if (const char* tool = tool_that_hides_lookups(mpi.handle)) {
    return stand_aside("calls could go round Sluice through the dlsym of ", tool,
                       "Put libsluice.so before that in LD_PRELOAD");
  }
  void* const library = open_module(mpi.abi);
  if (library == nullptr) return stand_aside("its back end does not load: ", dlerror());
  const auto bind = reinterpret_cast<decltype(&sluice_bind)>(lookup(library, "sluice_bind"));
  if (const char* missing = bind()) return stand_aside("it lacks ", missing);
  back_end = reinterpret_cast<decltype(back_end)>(lookup(library, "sluice_entry"));
}

void attach_once() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, attach);
}

}  // namespace

void* substitute(const char* name) {
  // Later calls of a corrected object do not come here, but this one was already on its way.
  void* function = correct_new_objects() ? substitute_for(caller(), name) : nullptr;
  if (find_mpi()) return function;
  remove_witness();
  if (function == nullptr) function = any_stub(name);
  // Without Sluice, the loader would have ended any other caller.
  const bool is_optional = function == nullptr && imports_weakly(caller(), name + 1);
  return is_optional ? reinterpret_cast<void*>(fail_for_lack_of_mpi) : function;
}

void* resolve(const char* name) {
  attach_once();
  void* const function = back_end != nullptr ? back_end(name) : sluice_mpi_function(name);
  if (function == nullptr) {
    std::fprintf(stderr, "sluice: %s has no %s, and Sluice %s.\n", mpi.path, name + 1,
                 front_settings().is_disabled ? "is disabled" : "cannot supply it on this MPI");
    std::exit(EXIT_FAILURE);
  }
  return function;
}

}  // namespace sluice::front

__thread sluice::ThreadRecords sluice_thread{&sluice::front::unrecorded, nullptr};

int sluice_hooks_python() { return sluice::front::front_settings().hooks_python ? 1 : 0; }

void* sluice_mpi_function(const char* name) {
  using sluice::front::lookup;
  void* own = lookup(sluice::front::mpi.handle, name);
  void* next = own != nullptr ? lookup(RTLD_NEXT, name) : nullptr;
  return next != nullptr ? next : own;
}

void* sluice_mpi_object(const char* name) {
  using sluice::front::lookup;
  void* global = lookup(RTLD_DEFAULT, name);
  return global != nullptr ? global : lookup(sluice::front::mpi.handle, name);
}
