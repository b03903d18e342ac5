// A program that uses a call only if it finds one. With "fork", it looks symbols up in children
// that it forks while another thread does the same.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

extern int MPI_Init(int*, char***) __attribute__((weak));
extern int MPI_Send_c(void) __attribute__((weak));

#ifdef WITH_MPI
// A weak symbol alone makes no linker keep the library.
extern double MPI_Wtime(void);
double (*keeps_library)(void) = MPI_Wtime;
#endif

static void* library;

static void* keep_looking(void* unused) {
  while (dlsym(library, "strlen") != NULL) continue;
  return unused;
}

static int look_in_children(void) {
  pthread_t thread;
  library = dlopen("libc.so.6", RTLD_NOW);
  pthread_create(&thread, NULL, keep_looking, NULL);
  int status = 0;
  for (int i = 0; i < 300 && status == 0; ++i) {
    if (fork() == 0) {
      alarm(20);
      _exit(dlsym(library, "strchr") == NULL);
    }
    wait(&status);
  }
  return status != 0;
}

int main(int argc, char** argv) {
  if (argc > 1 && strcmp(argv[1], "fork") == 0) return look_in_children();
  printf("weak: %d %d\n", MPI_Init != NULL, MPI_Send_c != NULL);
  void* const handles[] = {RTLD_DEFAULT, RTLD_NEXT, dlopen(NULL, RTLD_LAZY)};
  for (int i = 0; i < 3; ++i) {
    const int has_init = dlsym(handles[i], "MPI_Init") != NULL;
    const int has_send = dlsym(handles[i], "MPI_Send_c") != NULL;
    printf("dlsym: %d %d %d\n", has_init, has_send, dlerror() != NULL);
  }
}
