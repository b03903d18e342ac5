#include "probe/gpu.hpp"

#include "base/text.hpp"
#include "gpu/hip_abi.hpp"
#include "gpu/level_zero_abi.hpp"
#include "probe/protocol.hpp"

namespace sluice::probe {
namespace {

bool load(const std::string& soname) {
  return dlopen(soname.c_str(), RTLD_LAZY | RTLD_GLOBAL) != nullptr;
}

void* allocate_with(const char* function, std::size_t bytes) {
  void* memory = nullptr;
  return call(function, &memory, bytes) == 0 ? memory : nullptr;
}

Count free_memory_by(const char* function) {
  std::size_t free = kHuge;
  std::size_t total = 0;
  call(function, &free, &total);
  return static_cast<Count>(free);
}

class Cuda final : public Gpu {
 public:
  Cuda() {
    int number = 0;
    if (!load("libcuda.so.1")) return;
    if (call("cuInit", 0U) == 0) call("cuDeviceGetCount", &count);
    if (call("cuDriverGetVersion", &number) != 0) return;
    version = text("driver ", number / 1000, ".", number % 1000 / 10);
  }

  void* allocate(std::size_t bytes) override { return allocate_with("cuMemAlloc_v2", bytes); }
  void release(void* memory) override { call("cuMemFree_v2", memory); }
  Count free_memory() override { return free_memory_by("cuMemGetInfo_v2"); }

  void copy(void* to, const void* from, std::size_t bytes) override {
    call("cuMemcpy", to, from, bytes);
    call("cuCtxSynchronize");
  }

 private:
  bool use_first() override {
    int device = 0;
    void* context = nullptr;
    return call("cuDeviceGet", &device, 0) == 0 &&
           call("cuDevicePrimaryCtxRetain", &context, device) == 0 &&
           call("cuCtxSetCurrent", context) == 0;
  }
};

class Hip final : public Gpu {
 public:
  Hip() {
    for (int release = gpu::hip::kNewestRelease; release >= gpu::hip::kOldestRelease; --release) {
      if (!load(text("libamdhip64.so.", release))) continue;
      version = text("AMD's ROCm ", release);
      if (call("hipGetDeviceCount", &count) != 0) count = 0;
      return;
    }
  }

  void* allocate(std::size_t bytes) override { return allocate_with("hipMalloc", bytes); }
  void release(void* memory) override { call("hipFree", memory); }
  Count free_memory() override { return free_memory_by("hipMemGetInfo"); }

  void copy(void* to, const void* from, std::size_t bytes) override {
    constexpr int kEitherDirection = 4;
    call("hipMemcpy", to, from, bytes, kEitherDirection);
    call("hipDeviceSynchronize");
  }

 private:
  bool use_first() override { return call("hipSetDevice", 0) == 0; }
};

// The loader is often installed with no driver, and then counts as absent.
class LevelZero final : public Gpu {
 public:
  LevelZero() {
    constexpr unsigned kGpusOnly = 1;
    unsigned drivers = 1;
    unsigned devices = 0;
    if (!load(gpu::level_zero::kSoname) || call("zeInit", kGpusOnly) != 0 ||
        call("zeDriverGet", &drivers, &driver_) != 0 || drivers == 0) {
      return;
    }
    version = "Intel's driver";
    call("zeDeviceGet", driver_, &devices, nullptr);
    count = static_cast<int>(devices);
  }

  void* allocate(std::size_t bytes) override {
    const gpu::level_zero::DeviceMemoryDescription plain;
    void* memory = nullptr;
    const int result =
        call("zeMemAllocDevice", context_, &plain, bytes, std::size_t{0}, device_, &memory);
    return result == 0 ? memory : nullptr;
  }

  void release(void* memory) override { call("zeMemFree", context_, memory); }
  Count free_memory() override { return kHuge; }

  void copy(void* to, const void* from, std::size_t bytes) override {
    call("zeCommandListAppendMemoryCopy", list_, to, from, bytes, nullptr, 0U, nullptr);
  }

 private:
  bool use_first() override {
    const gpu::level_zero::ContextDescription plain;
    const gpu::level_zero::QueueDescription queue{.mode = gpu::level_zero::kSynchronous};
    unsigned one = 1;
    return call("zeDeviceGet", driver_, &one, &device_) == 0 &&
           call("zeContextCreate", driver_, &plain, &context_) == 0 &&
           call("zeCommandListCreateImmediate", context_, device_, &queue, &list_) == 0;
  }

  void* driver_ = nullptr;
  void* device_ = nullptr;
  void* context_ = nullptr;
  void* list_ = nullptr;
};

}  // namespace

std::unique_ptr<Gpu> Gpu::start(gpu::Api api) {
  std::unique_ptr<Gpu> started;
  if (api == gpu::kCuda) started = std::make_unique<Cuda>();
  if (api == gpu::kHip) started = std::make_unique<Hip>();
  if (api == gpu::kLevelZero) started = std::make_unique<LevelZero>();
  if (!started || started->version.empty()) return nullptr;
  started->api = api;
  return started;
}

std::unique_ptr<Gpu> Gpu::first() {
  for (const gpu::Api api : gpu::kApis) {
    std::unique_ptr<Gpu> found = start(api);
    if (found && found->count > 0 && found->use_first()) return found;
  }
  return nullptr;
}

}  // namespace sluice::probe
