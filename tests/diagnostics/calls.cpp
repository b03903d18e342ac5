// Three ranks whose calls are large at a limit of 4 KiB, or have ints that wrapped.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "scenario.hpp"

namespace solver {

constexpr int kLarge = 10000;
char data[3 * kLarge];

void expect(bool holds) {
  if (!holds) MPI_Abort(MPI_COMM_WORLD, 3);
}

[[gnu::noinline]] void share(int rank, int bytes) {
  data[bytes - 1] = static_cast<char>(rank + 1);
  MPI_Bcast(data, bytes, MPI_BYTE, 0, MPI_COMM_WORLD);
  expect(data[bytes - 1] == 1);
}

// The probe meets the shortest message that is above the limit.
[[gnu::noinline]] void pass(int rank) {
  if (rank == 2) MPI_Send(data, 4097, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
  if (rank != 1) return;
  MPI_Message message = MPI_MESSAGE_NULL;
  MPI_Status status;
  MPI_Mprobe(2, 0, MPI_COMM_WORLD, &message, &status);
  MPI_Mrecv(data, kLarge, MPI_BYTE, &message, &status);
  int bytes = 0;
  MPI_Get_count(&status, MPI_BYTE, &bytes);
  expect(bytes == 4097);
}

void large(int rank) {
  expect(chdir("/") == 0);
  share(rank, 100);
  share(rank, kLarge);
  share(rank, 2 * kLarge);
  pass(rank);
}

void small(int rank) { share(rank, 100); }

// The third displacement is 2^31 in an int, and the buffer is far too small.
void wrapped_displacements(int rank) {
  const int counts[] = {1 << 30, 1 << 30, 1 << 30};
  const int displacements[] = {0, 1 << 30, -(1 << 30) * 2};
  if (rank != 0) pause();
  MPI_Gatherv(MPI_IN_PLACE, 0, MPI_BYTE, data, counts, displacements, MPI_BYTE, 0, MPI_COMM_WORLD);
}

// Memory that is never touched, as the message goes nowhere.
constexpr MPI_Count kHuge = 3L << 30;
void* huge_buffer() { return mmap(nullptr, kHuge, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }

void wrapped_count(int /*rank*/) {
  MPI_Send(huge_buffer(), static_cast<int>(kHuge), MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
}

void large_count(int /*rank*/) {
  using Send = int (*)(const void*, MPI_Count, MPI_Datatype, int, int, MPI_Comm);
  const auto send = reinterpret_cast<Send>(dlsym(RTLD_DEFAULT, "MPI_Send_c"));
  send(huge_buffer(), kHuge, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
}

[[gnu::noinline]] void negative(int rank) {
  MPI_Send(data, -5 - rank, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
  MPI_Barrier(MPI_COMM_WORLD);
}

void negative_survived(int rank) {
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  negative(rank);
}

// Calls at the edges of a limit of 4 KiB.
void borderline(int rank) {
  MPI_Reduce_local(data, data + kLarge, kLarge / sizeof(int), MPI_INT, MPI_SUM);
  for (const int bytes : {4093, 4094, 4095, 4096, 4097}) {
    MPI_Bcast(data, bytes, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (rank == 0) MPI_Send(data, bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    if (rank == 1) MPI_Recv(data, kLarge, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  for (const int bytes : {1365, 1366}) {
    MPI_Alltoall(data, bytes, MPI_BYTE, data + kLarge, bytes, MPI_BYTE, MPI_COMM_WORLD);
  }
}

// The rank that decides who speaks is outside MPI.
void negative_unheard(int rank) { rank == 2 ? negative(rank) : static_cast<void>(pause()); }

}  // namespace solver

int main(int /*argc*/, char** argv) {
  using namespace solver;
  return run_scenario(argv[1], {{"large", large},
                                {"small", small},
                                {"borderline", borderline},
                                {"wrapped_displacements", wrapped_displacements},
                                {"wrapped_count", wrapped_count},
                                {"large_count", large_count},
                                {"negative", negative},
                                {"negative_survived", negative_survived},
                                {"negative_unheard", negative_unheard}});
}
