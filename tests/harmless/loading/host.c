// A program with no MPI of its own, which loads plug-ins as Python or Julia does. Its arguments are
// steps, and libraries are numbered from 0 as they are opened:
//   FLAGS=PATH           opens a library; FLAGS has any of lazy, global, deep and namespace
//   N:FUNCTION[:TEXT]    calls a function of library N
//   N:close              closes it
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void* checked(void* result) {
  if (result == NULL) {
    fprintf(stderr, "host: %s\n", dlerror());
    exit(EXIT_FAILURE);
  }
  return result;
}

static void* open_library(const char* flags, const char* path) {
  const int mode = (strstr(flags, "lazy") ? RTLD_LAZY : RTLD_NOW) |
                   (strstr(flags, "global") ? RTLD_GLOBAL : 0) |
                   (strstr(flags, "deep") ? RTLD_DEEPBIND : 0);
  return strstr(flags, "namespace") ? dlmopen(LM_ID_NEWLM, path, mode) : dlopen(path, mode);
}

int main(int argc, char** argv) {
  void* libraries[argc];
  int opened = 0;
  for (int i = 1; i < argc; ++i) {
    char* rest = argv[i];
    if (strchr(rest, '=')) {
      const char* flags = strsep(&rest, "=");
      libraries[opened++] = checked(open_library(flags, rest));
      continue;
    }
    void* library = libraries[strtol(strsep(&rest, ":"), NULL, 10)];
    const char* name = strsep(&rest, ":");
    if (strcmp(name, "close") == 0) {
      dlclose(library);
    } else {
      ((void (*)(const char*))checked(dlsym(library, name)))(rest);
    }
  }
  return 0;
}
