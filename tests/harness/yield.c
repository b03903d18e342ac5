// Preloaded into test jobs, so that more ranks than cores can make progress. MPICH polls in a tight
// loop, and would spin away a whole time slice for every message.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <time.h>

enum { kPollsPerNap = 8, kNapNanoseconds = 20000 };

// A real yield is not enough: Hydra gives each rank a session, and Linux shares time between those.
int sched_yield(void) {
  static _Thread_local unsigned long polls;
  if (polls == 0) {
    prctl(PR_SET_TIMERSLACK, 1UL);
  }
  const struct timespec nap = {.tv_nsec = kNapNanoseconds};
  return ++polls % kPollsPerNap == 0 ? nanosleep(&nap, NULL) : 0;
}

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
