// Solves 4x = 10 with sequential MUMPS, whose libmpiseq is a stub MPI.
#include <dmumps_c.h>
#include <mumps_seq/mpi.h>
#include <stdio.h>

enum { kStart = -1, kSolve = 6, kEnd = -2, kWorld = -987654 };

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  DMUMPS_STRUC_C solver = {.job = kStart, .par = 1, .comm_fortran = kWorld};
  dmumps_c(&solver);
  int index = 1;
  double matrix = 4;
  double vector = 10;
  solver.n = 1;
  solver.nnz = 1;
  solver.irn = solver.jcn = &index;
  solver.a = &matrix;
  solver.rhs = &vector;
  solver.icntl[2] = 0;  // No statistics.
  solver.job = kSolve;
  dmumps_c(&solver);
  printf("x = %g\n", vector);
  solver.job = kEnd;
  dmumps_c(&solver);
  return MPI_Finalize();
}
