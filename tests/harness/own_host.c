// Preloaded, this tells Sluice, and only Sluice, that each rank has a host of its own.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int gethostname(char* name, size_t room) {
  Dl_info caller;
  if (dladdr(__builtin_return_address(0), &caller) == 0 || !strstr(caller.dli_fname, "/sluice/")) {
    return ((__typeof__(gethostname)*)dlsym(RTLD_NEXT, "gethostname"))(name, room);
  }
  snprintf(name, room, "host-%d", getpid());
  return 0;
}
