// The C library's dlsym, for the front's own use: the plain name is Sluice's, in dlsym.cpp.
#pragma once

// A sanitizer calls dlsym to set itself up. Until then its checks and its strncmp would crash.
#define SLUICE_BEFORE_SANITIZERS __attribute__((no_sanitize("address", "thread", "undefined")))

#pragma GCC visibility push(hidden)

namespace sluice::front {

using Dlsym = void* (*)(void* handle, const char* name);
Dlsym system_dlsym();

// RTLD_NEXT means behind Sluice. A miss leaves no error for the program to find.
void* lookup(void* handle, const char* name);

}  // namespace sluice::front

#pragma GCC visibility pop
