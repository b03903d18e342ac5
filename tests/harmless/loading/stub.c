// A stub MPI, such as serial builds of solvers have. It says which stub was called.
#include <stdio.h>

static int say(const char* call) {
  printf("%s: %s\n", NAME, call);
  return fflush(stdout);
}

int MPI_Init(void) { return say("Init"); }
int MPI_Send(void) { return say("Send"); }
int MPI_Finalize(void) { return say("Finalize"); }

#ifdef PROFILING_NAMES
__attribute__((alias("MPI_Init"))) int PMPI_Init(void);
__attribute__((alias("MPI_Send"))) int PMPI_Send(void);
__attribute__((alias("MPI_Finalize"))) int PMPI_Finalize(void);
#endif
