// Sluice leaves the program's CUDA state as it found it, and outlives that state. All other tests
// call MPI from threads that have no context.
#include <dlfcn.h>

#include <catch2/catch.hpp>
#include <utility>

#include "memory.h"

namespace {

CUcontext create_context() {
  CUcontext context = nullptr;
#if CUDA_VERSION >= 13000
  CU(cuCtxCreate(&context, nullptr, 0, test_device()));
#else
  CU(cuCtxCreate(&context, 0, test_device()));
#endif
  return context;
}

CUcontext pop_context() {
  CUcontext context = nullptr;
  CU(cuCtxPopCurrent(&context));
  return context;
}

}  // namespace

TEST_CASE("the stack of contexts is unchanged", "[contexts]") {
  CUcontext lower = create_context();
  CUcontext upper = create_context();
  exchange_with_all(Comm());
  REQUIRE(pop_context() == upper);
  REQUIRE(pop_context() == lower);
  exchange_with_all(Comm());
  CUcontext left = upper;
  CU(cuCtxGetCurrent(&left));
  REQUIRE(left == nullptr);
  CU(cuCtxDestroy(upper));
  CU(cuCtxDestroy(lower));
}

TEST_CASE("buffers in contexts that come and go", "[contexts]") {
  for (int round = 0; round < 2; ++round) {
    create_context();
    own_context = pop_context();
    exchange_with_all(Comm());
    CU(cuCtxDestroy(std::exchange(own_context, nullptr)));
  }
  exchange_with_all(Comm());
}

TEST_CASE("memory of no context leaves an unused primary context asleep", "[own]") {
  own_context = create_context();
  exchange_with_all(Comm());
  unsigned flags = 0;
  int active = 1;
  CU(cuDevicePrimaryCtxGetState(test_device(), &flags, &active));
  REQUIRE(active == 0);
}

TEST_CASE("a graph capture survives a transfer", "[contexts]") {
  const Comm world;
  const Current current;
  CUstream own = nullptr;
  CU(cuStreamCreate(&own, CU_STREAM_NON_BLOCKING));
  for (CUstream stream : {own, CU_STREAM_PER_THREAD}) {
    for (const Count size : {kMiB, 9 * kMiB}) {
      Buffer buffer(pattern(world.rank, size));
      CUgraph graph = nullptr;
      CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
      MPI_Bcast(SPAN(buffer), 0, world);
      CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
      CU(cuThreadExchangeStreamCaptureMode(&mode));
      REQUIRE(mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
      CU(cuStreamEndCapture(stream, &graph));
      buffer.expect({pattern(0, size)});
    }
  }
  CU(cuStreamDestroy(own));
}

TEST_CASE("a device reset between messages, and before Finalize", "[reset]") {
  for (int round = 0; round < 2; ++round) {
    exchange_with_all(Comm());
    if (standin_count != nullptr) {
      REQUIRE(standin_count("pinned bytes") > 0);
    }
    reset_device();
  }
}

// As on the helper thread, no context is current.
TEST_CASE("a thread with no context wakes the primary one only once", "[woken]") {
  create_context();
  own_context = pop_context();
  const Tally activations{"activations"};
  exchange_with_all(Comm());
  exchange_with_all(Comm());
  REQUIRE(activations.since() == 1);
}

TEST_CASE("the end of one context unpins nothing that another copies through", "[pins]") {
  const Comm world;
  const auto broadcast_through_pool = [&] {
    Buffer buffer(pattern(world.rank, 1000));
    const Tally pageable{"pageable bytes"};
    MPI_Bcast(SPAN(buffer), 0, world);
    REQUIRE(pageable.since() == 0);
    buffer.expect({pattern(0, 1000)});
  };
  // More contexts than the pool has slabs.
  for (int round = 0; round < 6; ++round) {
    create_context();
    CUcontext context = own_context = pop_context();
    broadcast_through_pool();
    own_context = nullptr;
    broadcast_through_pool();
    CU(cuCtxDestroy(context));
    REQUIRE(standin_count("pinned bytes") > 0);
  }
}

TEST_CASE("HIP's current device and last error stay the program's", "[hip]") {
  const auto hip = [](const char* name, auto... arguments) {
    return reinterpret_cast<int (*)(decltype(arguments)...)>(dlsym(RTLD_DEFAULT, name))(
        arguments...);
  };
  exchange_with_all(Comm());
  REQUIRE(hip("hipGetLastError") == 0);
  int device = -1;
  hip("hipGetDevice", &device);
  REQUIRE(device == 0);

  const int error = hip("hipSetDevice", -1);
  MPI_Allreduce(MPI_IN_PLACE, &device, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  REQUIRE(hip("hipGetLastError") == error);
}
