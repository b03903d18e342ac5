mpi:
  - mpich
  - openmpi
