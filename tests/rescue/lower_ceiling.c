// Preloaded, it makes libfabric's providers state a ceiling of $CEILING bytes, which the MPI then
// enforces as it does a real one.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <rdma/fabric.h>
#include <stdlib.h>

int fi_getinfo(uint32_t version, const char* node, const char* service, uint64_t flags,
               const struct fi_info* hints, struct fi_info** info) {
  void* library = dlopen("libfabric.so.1", RTLD_LAZY | RTLD_NOLOAD);
  __typeof__(&fi_getinfo) real = dlsym(library, "fi_getinfo");
  const int error = real(version, node, service, flags, hints, info);
  const char* ceiling = getenv("CEILING");
  for (struct fi_info* each = error == 0 && ceiling ? *info : NULL; each; each = each->next) {
    if (each->caps & FI_TAGGED) each->ep_attr->max_msg_size = strtoull(ceiling, NULL, 10);
  }
  return error;
}
