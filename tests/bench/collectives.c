// Times collectives. Usage: collectives TURNS BYTES NAME... where BYTES is the whole vector, or the
// total of the pieces, and NAME is that of a call without its MPI_: Bcast, Ibcast or Bcast_init.
#include <ctype.h>

#include "contest.h"

static const char* name;
static int count;
static int piece;
static double* in;
static double* out;

static int is_form_of(const char* call) {
  const size_t length = strlen(call);
  if (name[0] == 'I') return name[1] == tolower(call[0]) && strcmp(name + 2, call + 1) == 0;
  return strncmp(name, call, length) == 0 && (!name[length] || !strcmp(name + length, "_init"));
}

static void* function_on(const struct Side* side, const char* prefix) {
  void* (*past_sluice)(const char*) = first_definition("sluice_mpi_function");
  char symbol[64];
  snprintf(symbol, sizeof symbol, "%s%s", prefix, name);
  return side == &bare && past_sluice ? past_sluice(symbol) : first_definition(symbol);
}

static void collective(const struct Side* mpi) {
  // Open MPI 4 has the persistent forms as an extension.
  const char* prefix = function_on(&bare, "PMPI_") ? "PMPI_" : "PMPIX_";
  int (*call)() = function_on(mpi, prefix);
  const int is_persistent = strstr(name, "_init") != NULL;
  MPI_Request request = MPI_REQUEST_NULL;
#define CALL(Name, ...)                                                      \
  if (is_form_of(#Name))                                                     \
  is_persistent ? call(__VA_ARGS__, MPI_COMM_WORLD, MPI_INFO_NULL, &request) \
                : call(__VA_ARGS__, MPI_COMM_WORLD, &request)
  CALL(Bcast, out, count, MPI_DOUBLE, 0);
  CALL(Reduce, out, in, count, MPI_DOUBLE, MPI_SUM, 0);
  CALL(Allreduce, out, in, count, MPI_DOUBLE, MPI_SUM);
  CALL(Scan, out, in, count, MPI_DOUBLE, MPI_SUM);
  CALL(Exscan, out, in, count, MPI_DOUBLE, MPI_SUM);
  CALL(Reduce_scatter_block, out, in, piece, MPI_DOUBLE, MPI_SUM);
  CALL(Gather, out, piece, MPI_DOUBLE, in, piece, MPI_DOUBLE, 0);
  CALL(Scatter, out, piece, MPI_DOUBLE, in, piece, MPI_DOUBLE, 0);
  CALL(Allgather, out, piece, MPI_DOUBLE, in, piece, MPI_DOUBLE);
  CALL(Alltoall, out, piece, MPI_DOUBLE, in, piece, MPI_DOUBLE);
  if (is_persistent) MPI_Start(&request);
  mpi->Wait(&request, MPI_STATUS_IGNORE);
  if (is_persistent) MPI_Request_free(&request);
}

int main(int argc, char** argv) {
  int ranks;
  start(MPI_THREAD_SINGLE);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  count = (int)(atol(argv[2]) / sizeof(double));
  piece = count / ranks;
  enum { kGreeting = 512 };  // What every two ranks exchange first, to connect.
  in = doubles(count + (size_t)kGreeting * ranks);
  out = doubles(count + (size_t)kGreeting * ranks);
  bare.Alltoall(out, kGreeting, MPI_DOUBLE, in, kGreeting, MPI_DOUBLE, MPI_COMM_WORLD);
  for (int i = 3; i < argc; ++i) {
    name = argv[i];
    compare(name, collective, collective, atoi(argv[1]));
    fflush(stdout);
  }
  return MPI_Finalize();
}
