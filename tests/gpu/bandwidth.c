// Bounces 256 MiB between the devices of two ranks, and prints the one-way bandwidth in MB/s.
//   by-hand  copies the whole buffer to pinned memory, sends that, and copies it in at the far end
//   direct   gives MPI the device pointer
#include <cuda.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kBytes = 256 << 20, kWarmUps = 2, kTrips = 10 };

static void expect(bool holds, const char* what) {
  if (!holds) {
    fprintf(stderr, "FAILED: %s\n", what);
    exit(EXIT_FAILURE);
  }
}
#define CU(call) expect((call) == CUDA_SUCCESS, #call)

static void transfer(bool sends, int peer, CUdeviceptr device, void* by_way_of) {
  void* const buffer = by_way_of != NULL ? by_way_of : (void*)device;
  if (sends) {
    if (by_way_of != NULL) CU(cuMemcpyDtoH(by_way_of, device, kBytes));
    MPI_Send(buffer, kBytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
  } else {
    MPI_Recv(buffer, kBytes, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (by_way_of != NULL) CU(cuMemcpyHtoD(device, by_way_of, kBytes));
  }
}

int main(int argc, char** argv) {
  expect(argc == 2, "one argument, by-hand or direct");
  int rank = 0;
  int devices = 0;
  CUcontext context = NULL;
  CUdeviceptr device = 0;
  unsigned char* pinned = NULL;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  CU(cuInit(0));
  CU(cuDeviceGetCount(&devices));
  CU(cuDevicePrimaryCtxRetain(&context, rank % devices));
  CU(cuCtxSetCurrent(context));
  CU(cuMemAlloc(&device, kBytes));
  CU(cuMemAllocHost((void**)&pinned, kBytes));
  for (int i = 0; i < kBytes; ++i) pinned[i] = rank == 0 ? i % 251 : 0;
  CU(cuMemcpyHtoD(device, pinned, kBytes));

  double start = 0;
  for (int trip = -kWarmUps; trip < kTrips; ++trip) {
    start = trip == 0 ? MPI_Wtime() : start;
    const bool sends = (trip + kWarmUps) % 2 == rank;
    transfer(sends, 1 - rank, device, strcmp(argv[1], "by-hand") == 0 ? pinned : NULL);
  }
  const double seconds = MPI_Wtime() - start;

  memset(pinned, 0, kBytes);
  CU(cuMemcpyDtoH(pinned, device, kBytes));
  for (int i = 0; i < kBytes; ++i) expect(pinned[i] == i % 251, "the data arrives");
  if (rank == 0) printf("%.0f\n", 1e-6 * kBytes * kTrips / seconds);
  MPI_Finalize();
}
