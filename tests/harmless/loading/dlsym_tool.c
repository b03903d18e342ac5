// A tool that wraps dlsym to give one name of its own. With PRIVATE it goes straight to the C
// library's, as GPU virtualisers do.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

static void from_tool(void) { puts("the tool answers"); }

void* dlsym(void* handle, const char* name) {
  if (strcmp(name, "from_tool") == 0) return from_tool;
  __typeof__(dlsym)* next = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
  if (next == NULL) next = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
#ifndef PRIVATE
  next = next(RTLD_NEXT, "dlsym");
#endif
  return next(handle, name);
}
