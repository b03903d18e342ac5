// Gathers a distributed vector of argv[1] bytes on every rank.
#include <petscvec.h>

int main(int argc, char** argv) {
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  const PetscInt length = (PetscInt)(atoll(argv[1]) / sizeof(PetscScalar));
  Vec spread, whole;
  PetscCall(VecCreateMPI(PETSC_COMM_WORLD, PETSC_DECIDE, length, &spread));
  PetscInt first, end;
  PetscScalar* values;
  PetscCall(VecGetOwnershipRange(spread, &first, &end));
  PetscCall(VecGetArray(spread, &values));
  for (PetscInt i = first; i < end; ++i) values[i - first] = i;
  PetscCall(VecRestoreArray(spread, &values));

  VecScatter scatter;
  PetscCall(VecScatterCreateToAll(spread, &scatter, &whole));
  PetscCall(VecScatterBegin(scatter, spread, whole, INSERT_VALUES, SCATTER_FORWARD));
  PetscCall(VecScatterEnd(scatter, spread, whole, INSERT_VALUES, SCATTER_FORWARD));
  PetscCall(VecGetArray(whole, &values));
  int wrong = 0;
  for (PetscInt i = 0; i < length; ++i) wrong |= values[i] != i;
  PetscCall(PetscFinalize());
  return wrong;
}
