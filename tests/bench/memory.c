// Prints, for each rank, how many KiB one 3 GiB Send or Bcast adds to its peak resident memory.
#include "../rescue/scenario.h"

static const size_t kSize = 3 * GIB;

static long status_kib(const char* field) {
  char line[256];
  FILE* file = fopen("/proc/self/status", "r");
  require(file != NULL, "cannot read /proc/self/status");
  while (fgets(line, sizeof line, file) && strncmp(line, field, strlen(field)) != 0) continue;
  fclose(file);
  return strtol(line + strlen(field), NULL, 10);
}

static void measure(void (*transfer)(void* data, int words)) {
  unsigned char* data = filled_on(rank, kSize, rank);
  MPI_Barrier(MPI_COMM_WORLD);
  const long before = status_kib("VmRSS:");
  transfer(data, (int)(kSize / sizeof(uint64_t)));
  const long peak = status_kib("VmHWM:");
  verify(data, kSize, 0);
  printf("rank %d added %ld peak %ld\n", rank, peak - before, peak - (long)(kSize >> 10));
}

static void send_words(void* data, int words) {
  if (rank == 0) MPI_Send(data, words, MPI_UINT64_T, 1, 0, MPI_COMM_WORLD);
  if (rank == 1) MPI_Recv(data, words, MPI_UINT64_T, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void bcast_words(void* data, int words) {
  MPI_Bcast(data, words, MPI_UINT64_T, 0, MPI_COMM_WORLD);
}

static void measure_send(void) { measure(send_words); }

static void measure_bcast(void) { measure(bcast_words); }

int main(int argc, char** argv) {
  static const struct Scenario scenarios[] = {
      {"Send", 2, measure_send}, {"Bcast", 2, measure_bcast}, {0}};
  return run_scenario(argc, argv, scenarios);
}
