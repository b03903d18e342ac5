// Preloaded behind Sluice. With REFUSE=level it plays an MPI that grants only MPI_THREAD_SINGLE, as
// MVAPICH2 does with its default affinity; with REFUSE=start, a system that gives Sluice no thread.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <mpi.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static int refuses(const char* what) { return strcmp(getenv("REFUSE"), what) == 0; }

int PMPI_Init_thread(int* argc, char*** argv, int required, int* provided) {
  int (*next)(int*, char***, int, int*) = dlsym(RTLD_NEXT, __func__);
  return next(argc, argv, refuses("level") ? MPI_THREAD_SINGLE : required, provided);
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                   void* argument) {
  int (*next)(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*) =
      dlsym(RTLD_NEXT, __func__);
  Dl_info place;
  const int is_sluices = dladdr(body, &place) != 0 && strstr(place.dli_fname, "/sluice/") != NULL;
  return is_sluices && refuses("start") ? EAGAIN : next(thread, attributes, body, argument);
}
