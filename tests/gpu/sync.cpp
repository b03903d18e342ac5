// Wrong programs: each hands the MPI a buffer that work on a stream of its own has yet to fill.
#include <catch2/catch.hpp>
#include <thread>

#include "memory.h"

namespace {

constexpr int kFilled = 1000;

class SlowKernel {
 public:
  SlowKernel() { CU(cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING)); }
  SlowKernel(const SlowKernel&) = delete;
  SlowKernel& operator=(const SlowKernel&) = delete;

  ~SlowKernel() {
    cuStreamSynchronize(stream_);
    cuStreamDestroy(stream_);
  }

  void launch() const {
    const CUhostFn work = [](void* /*nothing*/) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    };
    results_->store(pattern(world.rank, kFilled), 0);
    CU(cuLaunchHostFunc(stream_, work, nullptr));
    CU(cuMemcpyAsync(on_device(output->address), on_device(results_->address), kFilled, stream_));
  }

  const Comm world;
  const std::unique_ptr<Elsewhere> output = allocate(kFilled, "device");
  Stream received = Stream(kFilled, '\0');

 private:
  const Current current_;
  const std::unique_ptr<Elsewhere> results_ = allocate(kFilled, "pinned");
  CUstream stream_ = nullptr;
};

}  // namespace

TEST_CASE_METHOD(SlowKernel, "an early Sendrecv", "[early]") {
  launch();
  MPI_Sendrecv(output->address, kFilled, MPI_BYTE, world.next(), 0, received.data(), kFilled,
               MPI_BYTE, world.previous(), 0, world, MPI_STATUS_IGNORE);
  expect_bytes(received, pattern(world.previous(), kFilled));
}

TEST_CASE_METHOD(SlowKernel, "an early Start", "[early]") {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Send_init(output->address, kFilled, MPI_BYTE, world.next(), 0, world, &request);
  launch();
  MPI_Start(&request);
  MPI_Recv(received.data(), kFilled, MPI_BYTE, world.previous(), 0, world, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  MPI_Request_free(&request);
  expect_bytes(received, pattern(world.previous(), kFilled));
}

TEST_CASE_METHOD(SlowKernel, "an early fence", "[early]") {
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(output->address, kFilled, 1, MPI_INFO_NULL, world, &window);
  launch();
  MPI_Win_fence(0, window);
  MPI_Get(received.data(), kFilled, MPI_BYTE, world.next(), 0, kFilled, MPI_BYTE, window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  MPI_Win_free(&window);
  expect_bytes(received, pattern(world.next(), kFilled));
}
