// A solver that is written for stub.c. Its last call is a tail call, which hides the caller.
int MPI_Init(void);
int MPI_Send(void);
int MPI_Finalize(void);

#ifdef STARTS_EARLY
__attribute__((constructor))
#endif
int solve(void) {
  MPI_Init();
  MPI_Send();
  return MPI_Finalize();
}

#ifdef PROGRAM
int main(void) { return solve(); }
#endif
