// The other tests prove little unless the stand-in driver is as strict as it claims. These run
// without MPI, and each of the [dies] ones in a process of its own.
#include <dlfcn.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <thread>

#include "memory.h"

namespace {

struct Device {
  static constexpr Count kSize = 1000;

  Device() { CU(cuStreamCreate(&stream, CU_STREAM_DEFAULT)); }
  ~Device() { cuStreamDestroy(stream); }

  Current current;
  std::unique_ptr<Elsewhere> memory = allocate(kSize, "device");
  CUdeviceptr address = on_device(memory->address);
  Stream host = pattern(0, kSize);
  CUstream stream = nullptr;
};

}  // namespace

TEST_CASE_METHOD(Device, "new memory is poisoned, and system calls cannot read it", "[driver]") {
  REQUIRE(memory->load() == Stream(kSize, '\xDB'));
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  REQUIRE(write(ends[1], memory->address, 1) == -1);
  REQUIRE(errno == EFAULT);
}

TEST_CASE_METHOD(Device, "a pitched allocation is filled, and counts as taken", "[driver]") {
  std::size_t pitch = 0;
  std::size_t free = 0;
  std::size_t total = 0;
  CUdeviceptr rows = 0;
  CU(cuMemAllocPitch(&rows, &pitch, 100, 3, 4));
  CU(cuMemGetInfo(&free, &total));
  REQUIRE(total - free == kSize + 3 * pitch);
  CU(cuDeviceTotalMem(&free, test_device()));
  REQUIRE(free == total);
  CU(cuMemsetD32(rows + pitch, 0x01010101, 1));
  CU(cuMemcpyDtoH(host.data(), rows + pitch, 5));
  REQUIRE(host.substr(0, 5) == "\x01\x01\x01\x01\xDB");
  CU(cuMemFree(rows));
}

TEST_CASE_METHOD(Device, "each kind of memory answers as the real driver's does",
                 "[driver][kinds]") {
  memory.reset();
  for (const auto& [kind, expected] : {std::pair{"host", "0 0 0"},
                                       {"pinned", "1 0 1"},
                                       {"device", "2 0 1"},
                                       {"managed", "- 1 1"},
                                       {"pooled", "2 0 0"},
                                       {"mapped", "2 0 0"},
                                       {"mapped-host", "1 0 0"}}) {
    const auto again = allocate(kSize, kind);
    unsigned type = 0;
    unsigned managed = 0;
    CUcontext context = nullptr;
    std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                     CU_POINTER_ATTRIBUTE_CONTEXT};
    std::array<void*, 3> values{&type, &managed, &context};
    CU(cuPointerGetAttributes(3, names.data(), values.data(), on_device(again->address)));
    REQUIRE((managed != 0 ? "- 1 " : std::to_string(type) + " 0 ") + (context ? "1" : "0") ==
            expected);
    if (standin_count != nullptr) {
      REQUIRE((on_device(again->address) == address) == (type != 0));
    }
  }
}

TEST_CASE_METHOD(Device, "a copy reads its source as late as it may", "[driver]") {
  CU(cuMemcpyHtoDAsync(address, host.data(), kSize, stream));
  REQUIRE(cuStreamQuery(stream) == CUDA_ERROR_NOT_READY);
  host[0] = '!';
  CU(cuStreamSynchronize(stream));
  REQUIRE(memory->load() == host);
}

TEST_CASE_METHOD(Device, "a copy to pageable memory blocks", "[driver]") {
  CU(cuMemcpyDtoHAsync(host.data(), address, kSize, stream));
  REQUIRE(host == Stream(kSize, '\xDB'));
}

TEST_CASE_METHOD(Device, "no other stream follows a thread's default one", "[driver]") {
  CU(cuMemcpyHtoDAsync(address, host.data(), kSize, CU_STREAM_PER_THREAD));
  CU(cuStreamSynchronize(stream));
  std::thread([] {
    const Current same;
    CU(cuStreamSynchronize(CU_STREAM_PER_THREAD));
  }).join();
  REQUIRE(memory->load() != host);
  CU(cuStreamSynchronize(CU_STREAM_PER_THREAD));
  REQUIRE(memory->load() == host);
}

TEST_CASE_METHOD(Device, "only blocking streams follow a synchronous copy", "[driver]") {
  CU(cuMemcpyHtoD(address, host.data(), kSize));
  REQUIRE(memory->load() != host);
  CU(cuStreamSynchronize(stream));
  REQUIRE(memory->load() == host);
}

TEST_CASE_METHOD(Device, "mistakes get the real driver's codes", "[driver]") {
  REQUIRE(cuMemcpyDtoH(host.data(), address + 1, kSize) == CUDA_ERROR_INVALID_VALUE);
  CUresult result = CUDA_SUCCESS;
  std::thread([&] { result = cuMemcpyDtoH(host.data(), address, 1); }).join();
  REQUIRE(result == CUDA_ERROR_INVALID_CONTEXT);
  CU(cuMemHostRegister(&host[10], 10, 0));
  REQUIRE(cuMemHostRegister(host.data(), 11, 0) == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  REQUIRE(cuMemcpyDtoH(host.data(), address, 11) == CUDA_ERROR_INVALID_VALUE);
  CU(cuMemHostUnregister(&host[10]));
  CUDA_MEMCPY2D rows{};
  rows.srcMemoryType = rows.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
  rows.srcDevice = address;
  rows.dstDevice = on_device(host.data());
  rows.Height = rows.WidthInBytes = rows.dstPitch = 2;
  rows.srcPitch = 1;
  REQUIRE(cuMemcpy2D(&rows) == CUDA_ERROR_INVALID_VALUE);
  rows.srcPitch = 2;
  REQUIRE(cuMemcpy2D(&rows) == CUDA_SUCCESS);
}

TEST_CASE_METHOD(Device, "host access", "[dies]") { REQUIRE(*memory->address == '\xDB'); }

TEST_CASE_METHOD(Device, "memory was freed with a copy pending", "[dies]") {
  CU(cuMemcpyHtoDAsync(address, host.data(), kSize, stream));
  memory.reset();
}

TEST_CASE_METHOD(Device, "a dead stream was used", "[dies]") {
  reset_device();
  cuStreamQuery(stream);
}

TEST_CASE_METHOD(Device, "a stream callback called CUDA", "[dies]") {
  const CUhostFn callback = [](void* /*nothing*/) { cuCtxSynchronize(); };
  CU(cuLaunchHostFunc(stream, callback, nullptr));
  CU(cuStreamSynchronize(stream));
}

TEST_CASE_METHOD(Device, "cuMemFree is the old ABI", "[dies]") {
  reinterpret_cast<decltype(&cuMemFree)>(dlsym(RTLD_DEFAULT, "cuMemFree"))(address);
}
