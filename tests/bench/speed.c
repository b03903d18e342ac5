// Times calls under Sluice against the same calls made straight on the MPI, turn by turn in one
// run of two ranks. Prints a line "NAME RATIO..." for each piece of work.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// clang-format off
#define CALLS(X) \
  X(Send) X(Recv) X(Isend) X(Irecv) X(Wait) X(Allreduce) X(Reduce) X(Bcast) X(Gather) \
  X(Alltoall) X(Put) X(Win_flush) X(Comm_dup) X(Comm_free)
// clang-format on

// The calls as the program sees them, or as the MPI's own library defines them.
struct Calls {
#define DECLARE(name) __typeof__ (&MPI_##name)(name);
  CALLS(DECLARE)
};

typedef void Work(const struct Calls* mpi);

enum { kDoubles = 1 << 28, kPieceOfLoop = 1 << 17, kRepeats = 20000 };

static int rank;
static double* source;
static double* result;
static MPI_Win window;
static MPI_Datatype strided;

static struct Calls calls_in(void* library) {
  struct Calls calls;
#define FIND(name) calls.name = (__typeof__(&MPI_##name))dlsym(library, "PMPI_" #name);
  CALLS(FIND)
  return calls;
}

static void ping_pong(const struct Calls* mpi) {
  for (int i = 0; i < kRepeats; ++i) {
    if (rank == 0) mpi->Send(source, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD);
    mpi->Recv(result, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) mpi->Send(source, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
  }
}

static void small_exchanges(const struct Calls* mpi) {
  for (int i = 0; i < kRepeats; ++i) {
    MPI_Request requests[2];
    mpi->Irecv(result, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &requests[0]);
    mpi->Isend(source, 1, MPI_DOUBLE, 1 - rank, 0, MPI_COMM_WORLD, &requests[1]);
    mpi->Wait(&requests[0], MPI_STATUS_IGNORE);
    mpi->Wait(&requests[1], MPI_STATUS_IGNORE);
  }
}

static void small_allreduces(const struct Calls* mpi) {
  for (int i = 0; i < kRepeats; ++i) {
    mpi->Allreduce(source, result, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
}

static void small_puts(const struct Calls* mpi) {
  for (int i = 0; i < kRepeats && rank == 0; ++i) {
    mpi->Put(source, 1, MPI_DOUBLE, 1, 0, 1, MPI_DOUBLE, window);
    mpi->Win_flush(1, window);
  }
}

static void duplicates(const struct Calls* mpi) {
  for (int i = 0; i < kRepeats / 20; ++i) {
    MPI_Comm copy;
    mpi->Comm_dup(MPI_COMM_WORLD, &copy);
    mpi->Comm_free(&copy);
  }
}

static void send_as(const struct Calls* mpi, int count, MPI_Datatype type) {
  if (rank == 0) mpi->Send(source, count, type, 1, 0, MPI_COMM_WORLD);
  if (rank == 1) mpi->Recv(result, count, type, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void send(const struct Calls* mpi) { send_as(mpi, kDoubles, MPI_DOUBLE); }

static void send_strided(const struct Calls* mpi) { send_as(mpi, 1, strided); }

static void bcast(const struct Calls* mpi) {
  mpi->Bcast(result, kDoubles, MPI_DOUBLE, 0, MPI_COMM_WORLD);
}

static void gather(const struct Calls* mpi) {
  mpi->Gather(source, kDoubles / 2, MPI_DOUBLE, result, kDoubles / 2, MPI_DOUBLE, 0,
              MPI_COMM_WORLD);
}

static void alltoall(const struct Calls* mpi) {
  mpi->Alltoall(source, kDoubles / 2, MPI_DOUBLE, result, kDoubles / 2, MPI_DOUBLE, MPI_COMM_WORLD);
}

static void put(const struct Calls* mpi) {
  if (rank == 0) mpi->Put(source, kDoubles, MPI_DOUBLE, 1, 0, kDoubles, MPI_DOUBLE, window);
  mpi->Win_flush(1, window);
}

static void allreduce(const struct Calls* mpi) {
  mpi->Allreduce(source, result, kDoubles, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void allreduce_by_hand(const struct Calls* mpi) {
  for (int i = 0; i < kDoubles; i += kPieceOfLoop) {
    mpi->Allreduce(source + i, result + i, kPieceOfLoop, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
}

static void reduce(const struct Calls* mpi) {
  mpi->Reduce(source, result, kDoubles, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
}

static double seconds_for(Work* work, const struct Calls* mpi) {
  MPI_Barrier(MPI_COMM_WORLD);
  const double start = MPI_Wtime();
  work(mpi);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Wtime() - start;
}

static void compare(const char* name, int turns, Work* rival, Work* work) {
  Dl_info mpi_library;
  dladdr(dlsym(RTLD_DEFAULT, "PMPI_Get_version"), &mpi_library);
  const struct Calls bare = calls_in(dlopen(mpi_library.dli_fname, RTLD_LAZY | RTLD_NOLOAD));
  const struct Calls sluice = calls_in(RTLD_DEFAULT);
  if (rank == 0) printf("%s:", name);
  for (int turn = 0; turn < turns; ++turn) {
    const double rival_seconds = seconds_for(rival, &bare);
    const double ratio = seconds_for(work, &sluice) / rival_seconds;
    if (rank == 0) printf(" %.4f", ratio);
  }
  if (rank == 0) printf("\n");
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int is_small = argc > 1;
  const size_t bytes = (is_small ? 1 : kDoubles) * sizeof(double);
  source = memset(malloc(bytes), 1, bytes);
  result = memset(malloc(bytes), 1, bytes);
  MPI_Win_create(result, (MPI_Aint)bytes, sizeof(double), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_lock_all(0, window);
  MPI_Type_vector(kDoubles / 1024, 768, 1024, MPI_DOUBLE, &strided);
  MPI_Type_commit(&strided);

  if (is_small) {
    const int turns = (int)strtol(argv[1], NULL, 10);
    compare("8 B Send and Recv", turns, ping_pong, ping_pong);
    compare("8 B Isend, Irecv and Wait", turns, small_exchanges, small_exchanges);
    compare("8 B Allreduce", turns, small_allreduces, small_allreduces);
    compare("8 B Put and Win_flush", turns, small_puts, small_puts);
    compare("Comm_dup and Comm_free", turns, duplicates, duplicates);
  } else {
    compare("2 GiB Send", 3, send, send);
    compare("1.5 GiB strided Send", 3, send_strided, send_strided);
    compare("2 GiB Bcast", 3, bcast, bcast);
    compare("2 GiB Gather", 3, gather, gather);
    compare("2 GiB Alltoall", 3, alltoall, alltoall);
    compare("2 GiB Put", 3, put, put);
    compare("2 GiB Reduce", 3, reduce, reduce);
    compare("2 GiB Allreduce", 3, allreduce, allreduce);
    compare("2 GiB Allreduce, against a loop of 1 MiB calls", 3, allreduce_by_hand, allreduce);
  }
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  MPI_Type_free(&strided);
  return MPI_Finalize();
}
