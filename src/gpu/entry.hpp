// The functions of a vendor's library, which Sluice never links.
#pragma once

#include <dlfcn.h>

namespace sluice::gpu {

struct VendorLibrary {
  void* handle = nullptr;
  void (*on_failure)(const char* call, int result) = nullptr;
  bool has_all_entries = true;
};

// Null unless the program has loaded it. The handle is kept for good, since a runtime closes its
// driver if its start-up fails.
inline void* loaded_library(const char* soname) { return dlopen(soname, RTLD_LAZY | RTLD_NOLOAD); }

template <class Signature>
class Entry;

// Every vendor returns 0 for success. Calling the entry itself reports anything else.
template <class Result, class... Parameters>
class Entry<Result(Parameters...)> {
 public:
  Entry(VendorLibrary& library, const char* its_name)
      : name(its_name),
        attempt(reinterpret_cast<Result (*)(Parameters...)>(dlsym(library.handle, name))),
        on_failure_(library.on_failure) {
    if (attempt == nullptr) library.has_all_entries = false;
  }

  void operator()(Parameters... arguments) const { accept(attempt(arguments...)); }

  void accept(Result result) const {
    if (result != 0) on_failure_(name, static_cast<int>(result));
  }

  const char* const name;
  Result (*const attempt)(Parameters...);

 private:
  void (*on_failure_)(const char* call, int result);
};

}  // namespace sluice::gpu
