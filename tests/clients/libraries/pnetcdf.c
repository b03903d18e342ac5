// Each rank writes argv[1] bytes of a variable, and reads them back.
#include <pnetcdf.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int error) {
  if (error == NC_NOERR) return;
  fprintf(stderr, "%s\n", ncmpi_strerror(error));
  exit(1);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank, ranks, file, dimension, variable;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const MPI_Offset count = atoll(argv[1]) / (MPI_Offset)sizeof(double), start = rank * count;
  check(ncmpi_create(MPI_COMM_WORLD, "data.nc", NC_64BIT_DATA, MPI_INFO_NULL, &file));
  check(ncmpi_def_dim(file, "x", ranks * count, &dimension));
  check(ncmpi_def_var(file, "values", NC_DOUBLE, 1, &dimension, &variable));
  check(ncmpi_enddef(file));

  double* values = malloc(count * sizeof(double));
  for (MPI_Offset i = 0; i < count; ++i) values[i] = (double)(start + i);
  check(ncmpi_put_vara_double_all(file, variable, &start, &count, values));
  for (MPI_Offset i = 0; i < count; ++i) values[i] = -1;
  check(ncmpi_get_vara_double_all(file, variable, &start, &count, values));
  int wrong = 0;
  for (MPI_Offset i = 0; i < count; ++i) wrong |= values[i] != (double)(start + i);
  free(values);
  check(ncmpi_close(file));
  MPI_Finalize();
  return wrong;
}
