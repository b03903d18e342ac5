// Preloaded, this reports when AMD's runtime opens its device. To show that it would notice, it
// starts HIP itself if SPY_STARTS_HIP is set.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NEXT(name) ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))

static void notice(const char* path) {
  if (path != NULL && strcmp(path, "/dev/kfd") == 0) {
    fprintf(stderr, "spy: %s\n", path);
  }
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int mode = va_arg(rest, int);
  va_end(rest);
  notice(path);
  return NEXT(open)(path, flags, mode);
}

int __open_2(const char* path, int flags) { return open(path, flags, 0); }

__attribute__((constructor)) static void start_if_asked(void) {
  if (getenv("SPY_STARTS_HIP") != NULL) ((int (*)(unsigned))dlsym(RTLD_DEFAULT, "hipInit"))(0);
}
