// An ordinary CUDA runtime program: kernels write what MPI sends, and read what it receives. The
// runtime is linked statically and starts after MPI_Init, and the device is reset before Finalize.
#include <cuda_runtime.h>
#include <mpi.h>

#include <cstdio>
#include <cstdlib>

namespace {

constexpr int kInts = 10 << 20;
constexpr int kThreads = 256;

void expect(bool holds, const char* what) {
  if (!holds) {
    std::fprintf(stderr, "FAILED: %s\n", what);
    std::exit(EXIT_FAILURE);
  }
}
#define CUDA(call) expect((call) == cudaSuccess, #call)

__global__ void fill(int* data, int factor) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  data[i] = factor * i;
}

__global__ void count_wrong(const int* data, int factor, int* wrong) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (data[i] != factor * i) atomicAdd(wrong, 1);
}

void expect_multiples(const int* data, int factor, const char* what) {
  int* wrong = nullptr;
  CUDA(cudaMallocManaged(&wrong, sizeof *wrong));
  *wrong = 0;
  count_wrong<<<kInts / kThreads, kThreads>>>(data, factor, wrong);
  CUDA(cudaGetLastError());
  CUDA(cudaDeviceSynchronize());
  expect(*wrong == 0, what);
  CUDA(cudaFree(wrong));
}

}  // namespace

int main() {
  int rank = 0;
  int devices = 0;
  int* out = nullptr;
  int* in = nullptr;
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int peer = 1 - rank;
  CUDA(cudaGetDeviceCount(&devices));
  CUDA(cudaSetDevice(rank % devices));
  CUDA(cudaMalloc(&out, kInts * sizeof(int)));
  CUDA(cudaMallocAsync(&in, kInts * sizeof(int), nullptr));
  fill<<<kInts / kThreads, kThreads>>>(out, rank + 1);
  CUDA(cudaDeviceSynchronize());

  MPI_Sendrecv(out, kInts, MPI_INT, peer, 0, in, kInts, MPI_INT, peer, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  expect_multiples(in, peer + 1, "Sendrecv");

  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Iallreduce(out, in, kInts, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  expect_multiples(in, 3, "Iallreduce");

  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(out, kInts * sizeof(int), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Put(in, kInts, MPI_INT, peer, 0, kInts, MPI_INT, window);
  MPI_Win_fence(0, window);
  expect_multiples(out, 3, "Put");
  MPI_Win_free(&window);

  CUDA(cudaDeviceReset());
  MPI_Finalize();
  std::puts("passed");
}
