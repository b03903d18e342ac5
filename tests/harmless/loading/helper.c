// A library to which a profiler leaves its lookups.
#include <dlfcn.h>

void* look_up_for_profiler(void* handle, const char* name) {
  void* volatile found = dlsym(handle, name);  // No tail call, so that this library is the caller.
  return found;
}
