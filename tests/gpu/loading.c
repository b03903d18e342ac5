// A program that is not linked to the driver. Its first argument says what follows MPI_Init:
//   absent         nothing
//   uninitialised  opens the driver and leaves it at that
//   late           opens it, as the CUDA runtime does, and then sends device memory
// The second is the driver's name, which would give the program away if it were in its text.
#include <cuda.h>
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) \
  if (!(condition)) fprintf(stderr, "FAILED: %s\n", #condition), exit(EXIT_FAILURE)
#define TEXT(name) #name
#define DRIVER(name) ((__typeof__(name)*)dlsym(driver, TEXT(name)))

enum { kInts = 5 << 20 };

static void* driver;
static int host[kInts];

// Rank 0 sends one int and then all, from host memory unless `device` is given.
static void send_twice(int rank, CUdeviceptr device) {
  void* const buffer = device != 0 ? (void*)device : host;
  for (int count = 1; count <= kInts; count += kInts - 1) {
    for (int i = 0; i < count; ++i) host[i] = rank == 0 ? i + count : 0;
    EXPECT(device == 0 || DRIVER(cuMemcpyHtoD)(device, host, count * sizeof *host) == 0);
    EXPECT(device == 0 || DRIVER(cuCtxSynchronize)() == 0);
    if (rank == 0) {
      MPI_Send(buffer, count, MPI_INT, 1, 0, MPI_COMM_WORLD);
    } else {
      MPI_Recv(buffer, count, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    EXPECT(device == 0 || DRIVER(cuMemcpyDtoH)(host, device, count * sizeof *host) == 0);
    for (int i = 0; i < count; ++i) EXPECT(host[i] == i + count);
  }
}

int main(int argc, char** argv) {
  int rank = 0;
  int devices = 0;
  EXPECT(argc == 3);
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  send_twice(rank, 0);
  if (strcmp(argv[1], "absent") == 0) {
    EXPECT(dlopen(argv[2], RTLD_LAZY | RTLD_NOLOAD) == NULL);
  } else {
    // Another library comes and goes first.
    EXPECT(dlclose(dlopen("libresolv.so.2", RTLD_LAZY | RTLD_LOCAL)) == 0);
    EXPECT(driver = dlopen(argv[2], RTLD_LAZY | RTLD_LOCAL));
    send_twice(rank, 0);
    EXPECT(DRIVER(cuDeviceGetCount)(&devices) == CUDA_ERROR_NOT_INITIALIZED);
  }
  if (strcmp(argv[1], "late") == 0) {
    CUcontext context = NULL;
    CUdeviceptr device = 0;
    EXPECT(DRIVER(cuInit)(0) == 0 && DRIVER(cuDeviceGetCount)(&devices) == 0);
    EXPECT(DRIVER(cuDevicePrimaryCtxRetain)(&context, devices - 1) == 0);
    EXPECT(DRIVER(cuCtxSetCurrent)(context) == 0 && DRIVER(cuMemAlloc)(&device, sizeof host) == 0);
    send_twice(rank, device);
    EXPECT(DRIVER(cuMemFree)(device) == 0 && DRIVER(cuDevicePrimaryCtxRelease)(devices - 1) == 0);
  }
  MPI_Finalize();
  puts("passed");
}
