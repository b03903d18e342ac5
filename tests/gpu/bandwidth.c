// Bounces messages between the devices of two ranks, and prints the one-way time of each in µs.
//   by-hand  copies the whole message to pinned memory, sends that, and copies it in at the far end
//   direct   gives MPI the device pointer and a datatype
#include <cuda.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kRoom = 256 << 20, kWarmUps = 2 };

// `rows` runs of `width` bytes, a pitch apart.
typedef struct {
  const char* name;
  int rows, width, pitch, trips;
} Shape;

static const Shape kShapes[] = {
    {"8 B", 1, 8, 8, 2000},
    {"64 KiB", 1, 64 << 10, 64 << 10, 500},
    {"4 MiB", 1, 4 << 20, 4 << 20, 50},
    {"256 MiB", 1, kRoom, kRoom, 10},
    {"column of 256 x 8 B", 256, 8, 2048, 500},
    {"face of 65536 x 8 B", 65536, 8, 2048, 20},
    {"16384 rows of 2 KiB", 16384, 2048, 4096, 10},
};

static CUdeviceptr device;
static unsigned char* pinned;

static void expect(bool holds, const char* what) {
  if (!holds) {
    fprintf(stderr, "FAILED: %s\n", what);
    exit(EXIT_FAILURE);
  }
}
#define CU(call) expect((call) == CUDA_SUCCESS, #call)

static void copy(const Shape* shape, bool to_host) {
  const CUDA_MEMCPY2D rows = {
      .srcMemoryType = CU_MEMORYTYPE_UNIFIED,
      .srcDevice = to_host ? device : (CUdeviceptr)pinned,
      .srcPitch = to_host ? shape->pitch : shape->width,
      .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
      .dstDevice = to_host ? (CUdeviceptr)pinned : device,
      .dstPitch = to_host ? shape->width : shape->pitch,
      .WidthInBytes = shape->width,
      .Height = shape->rows,
  };
  CU(shape->rows > 1 ? cuMemcpy2D(&rows) : cuMemcpy(rows.dstDevice, rows.srcDevice, shape->width));
}

static double microseconds_for(const Shape* shape, int rank, bool by_hand) {
  const int bytes = shape->rows * shape->width;
  for (int i = 0; i < bytes; ++i) pinned[i] = rank == 0 ? i % 251 : 0;
  copy(shape, false);
  MPI_Datatype strided = MPI_DATATYPE_NULL;
  MPI_Type_vector(shape->rows, shape->width, shape->pitch, MPI_BYTE, &strided);
  MPI_Type_commit(&strided);
  const bool is_plain = by_hand || shape->rows == 1;
  void* const buffer = by_hand ? pinned : (void*)device;
  const int count = is_plain ? bytes : 1;
  MPI_Datatype type = is_plain ? MPI_BYTE : strided;

  double start = 0;
  for (int trip = -kWarmUps; trip < shape->trips; ++trip) {
    start = trip == 0 ? MPI_Wtime() : start;
    if ((trip + kWarmUps) % 2 == rank) {
      if (by_hand) copy(shape, true);
      MPI_Send(buffer, count, type, 1 - rank, 0, MPI_COMM_WORLD);
    } else {
      MPI_Recv(buffer, count, type, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      if (by_hand) copy(shape, false);
    }
  }
  const double seconds = MPI_Wtime() - start;

  MPI_Type_free(&strided);
  memset(pinned, 0, bytes);
  copy(shape, true);
  for (int i = 0; i < bytes; ++i) expect(pinned[i] == i % 251, "the data arrives");
  return 1e6 * seconds / shape->trips;
}

int main(int argc, char** argv) {
  expect(argc == 2, "one argument, by-hand or direct");
  int rank = 0;
  int devices = 0;
  CUcontext context = NULL;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  CU(cuInit(0));
  CU(cuDeviceGetCount(&devices));
  CU(cuDevicePrimaryCtxRetain(&context, rank % devices));
  CU(cuCtxSetCurrent(context));
  CU(cuMemAlloc(&device, kRoom));
  CU(cuMemAllocHost((void**)&pinned, kRoom));
  for (size_t i = 0; i < sizeof kShapes / sizeof *kShapes; ++i) {
    const double time = microseconds_for(&kShapes[i], rank, strcmp(argv[1], "by-hand") == 0);
    if (rank == 0) printf("%s: %.2f\n", kShapes[i].name, time);
  }
  MPI_Finalize();
}
