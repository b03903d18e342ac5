#include "lookup.hpp"

#include <dlfcn.h>

namespace sluice::front {
namespace {

#ifdef __x86_64__
constexpr const char* kFirstVersion = "GLIBC_2.2.5";
#else
constexpr const char* kFirstVersion = "GLIBC_2.17";
#endif

}  // namespace

SLUICE_BEFORE_SANITIZERS Dlsym system_dlsym() {
  static void* known = nullptr;
  void* function = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (function == nullptr) {
    // Tools define it with no version. If Sluice is linked, the C library may come before it.
    function = dlvsym(RTLD_NEXT, "dlsym", kFirstVersion);
    if (function == nullptr) function = dlvsym(RTLD_DEFAULT, "dlsym", kFirstVersion);
    __atomic_store_n(&known, function, __ATOMIC_RELAXED);
  }
  return reinterpret_cast<Dlsym>(function);
}

void* lookup(void* handle, const char* name) {
  void* const found = system_dlsym()(handle, name);
  dlerror();
  return found;
}

}  // namespace sluice::front
