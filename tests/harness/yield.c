// Preloaded into test jobs, so that more ranks than cores can make progress. MPICH polls UCX or
// libfabric in a tight loop, and would spin away a whole time slice for every message.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <stddef.h>

unsigned ucp_worker_progress(void* worker) {
  static unsigned (*next)(void*);
  if (next == NULL) {
    // Python loads the MPI and its libraries outside the global scope.
    next = dlsym(dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD), __func__);
  }
  const unsigned events = next(worker);
  if (events == 0) {
    sched_yield();
  }
  return events;
}
