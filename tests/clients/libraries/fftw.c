// Transposes a distributed matrix of about argv[1] bytes.
#include <fftw3-mpi.h>
#include <math.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  fftw_mpi_init();
  const ptrdiff_t side = (ptrdiff_t)sqrt(atof(argv[1]) / sizeof(double));
  ptrdiff_t rows, first;
  const ptrdiff_t room = fftw_mpi_local_size_2d(side, side, MPI_COMM_WORLD, &rows, &first);
  double *in = fftw_alloc_real(room), *out = fftw_alloc_real(room);
  fftw_plan plan = fftw_mpi_plan_transpose(side, side, in, out, MPI_COMM_WORLD, FFTW_ESTIMATE);
  for (ptrdiff_t i = 0; i < rows * side; ++i) in[i] = (double)(first * side + i);
  fftw_execute(plan);
  int wrong = 0;
  for (ptrdiff_t i = 0; i < rows * side; ++i) {
    const ptrdiff_t source = i % side * side + first + i / side;
    wrong |= out[i] != (double)source;
  }
  MPI_Finalize();
  return wrong;
}
