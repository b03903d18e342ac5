// One of several libraries that define the same function, each of which calls the next.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

void pass_on(void) {
  puts(NAME);
  void (*next)(void) = dlsym(RTLD_NEXT, "pass_on");
  if (next != NULL) next();
  const char* error = dlerror();
  if (error != NULL) puts(error);
}

// Only a library of this one's own scope can find this function.
void find_self(void) { puts(dlsym(RTLD_DEFAULT, "find_self") != NULL ? "found" : dlerror()); }
