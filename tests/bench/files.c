// Times small file calls on two ranks. Arguments: the number of turns, and a file to make.
#include "contest.h"

enum { kRepeats = 1000 };

static double item;
static MPI_File file;

static void write_ordered(const struct Side* mpi) {
  for (int i = 0; i < kRepeats; ++i) {
    mpi->File_write_ordered(file, &item, 1, MPI_DOUBLE, MPI_STATUS_IGNORE);
  }
}

static void write_shared(const struct Side* mpi) {
  for (int i = 0; i < kRepeats; ++i) {
    mpi->File_write_shared(file, &item, 1, MPI_DOUBLE, MPI_STATUS_IGNORE);
  }
}

static void write_at_all(const struct Side* mpi) {
  const MPI_Offset place = rank * (MPI_Offset)sizeof item;
  for (int i = 0; i < kRepeats; ++i) {
    mpi->File_write_at_all(file, place, &item, 1, MPI_DOUBLE, MPI_STATUS_IGNORE);
  }
}

int main(int argc, char** argv) {
  if (argc != 3) return EXIT_FAILURE;
  const int turns = (int)strtol(argv[1], NULL, 10);
  start(MPI_THREAD_SINGLE);
  MPI_File_open(MPI_COMM_WORLD, argv[2],
                MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  compare("File_write_ordered", write_ordered, write_ordered, turns);
  compare("File_write_shared", write_shared, write_shared, turns);
  compare("File_write_at_all", write_at_all, write_at_all, turns);
  MPI_File_close(&file);
  return MPI_Finalize();
}
