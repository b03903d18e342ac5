// NVIDIA's GPUs, through the CUDA driver.
#include <cuda.h>

#include <array>
#include <atomic>
#include <mutex>
#include <set>
#include <utility>

#include "base/memory_map.hpp"
#include "gpu/entry.hpp"
#include "gpu/runtime.hpp"
#include "mpi/failure.hpp"

namespace sluice::gpu {
namespace cuda {
namespace {

void fail(const char* call, int result);

// cuda.h renames a function to its current version, which is also the name to look up.
#define SLUICE_CUDA_NAME(function) #function
// NOLINTBEGIN(bugprone-macro-parentheses): `member` is being declared.
#define SLUICE_CUDA_ENTRY(member, function) \
  Entry<decltype(function)> member { library, SLUICE_CUDA_NAME(function) }
// NOLINTEND(bugprone-macro-parentheses)

constexpr const char* kSoname = "libcuda.so.1";

struct Driver {
  VendorLibrary library{loaded_library(kSoname), fail};
  SLUICE_CUDA_ENTRY(error_name, cuGetErrorName);
  SLUICE_CUDA_ENTRY(attributes, cuPointerGetAttributes);
  SLUICE_CUDA_ENTRY(push_context, cuCtxPushCurrent);
  SLUICE_CUDA_ENTRY(pop_context, cuCtxPopCurrent);
  SLUICE_CUDA_ENTRY(current_context, cuCtxGetCurrent);
  SLUICE_CUDA_ENTRY(current_device, cuCtxGetDevice);
  SLUICE_CUDA_ENTRY(await_context, cuCtxSynchronize);
  SLUICE_CUDA_ENTRY(get_device, cuDeviceGet);
  SLUICE_CUDA_ENTRY(device_attribute, cuDeviceGetAttribute);
  SLUICE_CUDA_ENTRY(primary_state, cuDevicePrimaryCtxGetState);
  SLUICE_CUDA_ENTRY(retain_primary, cuDevicePrimaryCtxRetain);
  SLUICE_CUDA_ENTRY(release_primary, cuDevicePrimaryCtxRelease);
  SLUICE_CUDA_ENTRY(swap_capture_mode, cuThreadExchangeStreamCaptureMode);
  SLUICE_CUDA_ENTRY(create_stream, cuStreamCreate);
  SLUICE_CUDA_ENTRY(destroy_stream, cuStreamDestroy);
  SLUICE_CUDA_ENTRY(is_capturing, cuStreamIsCapturing);
  SLUICE_CUDA_ENTRY(await_stream, cuStreamSynchronize);
  SLUICE_CUDA_ENTRY(create_event, cuEventCreate);
  SLUICE_CUDA_ENTRY(destroy_event, cuEventDestroy);
  SLUICE_CUDA_ENTRY(record_event, cuEventRecord);
  SLUICE_CUDA_ENTRY(query_event, cuEventQuery);
  SLUICE_CUDA_ENTRY(await_event, cuEventSynchronize);
  SLUICE_CUDA_ENTRY(copy_row, cuMemcpyAsync);
  SLUICE_CUDA_ENTRY(copy_rows, cuMemcpy2DAsync);
  SLUICE_CUDA_ENTRY(register_memory, cuMemHostRegister);
};

// Not made under a lock: that would be held while asking the loader.
std::atomic<const Driver*> bound_driver = nullptr;

const Driver& driver() { return *bound_driver.load(); }

void fail(const char* call, int result) {
  const char* error = nullptr;
  driver().error_name.attempt(static_cast<CUresult>(result), &error);
  throw_failure_of(call, error, result);
}

// Makes a context current, and allows calls that a graph capture on any thread would forbid.
class Scope : Immovable {
 public:
  explicit Scope(void* context) {
    driver().push_context(static_cast<CUcontext>(context));
    driver().swap_capture_mode.attempt(&mode_);
  }

  ~Scope() {
    CUcontext popped = nullptr;
    driver().swap_capture_mode.attempt(&mode_);
    driver().pop_context.attempt(&popped);
  }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

CUdevice device_of(const Place& place) {
  CUdevice device = 0;
  driver().get_device(&device, static_cast<int>(place.device));
  return device;
}

// True once for each device.
bool is_first_waking_of(CUdevice device) {
  struct Woken {
    std::mutex mutex;
    std::set<CUdevice> devices;
  };
  auto& woken = immortal<Woken>();
  const std::lock_guard guard(woken.mutex);
  return woken.devices.insert(device).second;
}

// For memory that has no context, the thread's own comes first: a program that makes its contexts
// may not use the primary one. If Sluice has to wake that, it keeps it awake, as building it takes
// far longer than a copy.
std::shared_ptr<void> context_for(const Place& place) {
  const auto borrowed = [](void* context) {
    return std::shared_ptr<void>(std::shared_ptr<void>(), context);
  };
  if (place.context != nullptr) return borrowed(place.context);
  const CUdevice device = device_of(place);
  CUcontext context = nullptr;
  if (CUdevice current = 0;
      driver().current_device.attempt(&current) == CUDA_SUCCESS && current == device) {
    driver().current_context(&context);
    return borrowed(context);
  }
  unsigned flags = 0;
  int is_awake = 0;
  driver().primary_state(device, &flags, &is_awake);
  driver().retain_primary(&context, device);
  if (is_awake == 0 && is_first_waking_of(device)) return borrowed(context);
  return {context, [device](void* /*context*/) { driver().release_primary.attempt(device); }};
}

class CudaEvent final : public Event {
 public:
  CudaEvent(std::shared_ptr<void> context, CUstream stream) : context_(std::move(context)) {
    driver().create_event(&event_, CU_EVENT_DISABLE_TIMING);
    const CUresult result = driver().record_event.attempt(event_, stream);
    if (result != CUDA_SUCCESS) driver().destroy_event.attempt(event_);
    driver().record_event.accept(result);
  }

  ~CudaEvent() override {
    if (event_ == nullptr) return;
    try {
      const Scope scope(context_.get());
      driver().await_event.attempt(event_);
      driver().destroy_event.attempt(event_);
    } catch (const Failure&) {
      // The context is gone, and its events with it.
    }
  }

  bool has_passed() override {
    if (event_ == nullptr) return true;
    const Scope scope(context_.get());
    const CUresult result = driver().query_event.attempt(event_);
    if (result == CUDA_ERROR_NOT_READY) return false;
    driver().query_event.accept(result);
    driver().destroy_event(std::exchange(event_, nullptr));
    return true;
  }

  void wait() override {
    if (event_ == nullptr) return;
    const Scope scope(context_.get());
    driver().await_event(event_);
    driver().destroy_event(std::exchange(event_, nullptr));
  }

 private:
  std::shared_ptr<void> context_;
  CUevent event_ = nullptr;
};

// The calling thread's own default stream. It follows both the legacy default stream and, in a
// program that has them, the per-thread one. The driver keeps it, so that no device reset leaves
// Sluice with a dead handle.
class CudaStream final : public Stream {
 public:
  // If the program is capturing its stream, the copies would end up in its graph.
  explicit CudaStream(const Place& place) : place_(place) {
    CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
    driver().is_capturing(stream_, &capture);
    if (capture != CU_STREAM_CAPTURE_STATUS_NONE) {
      driver().create_stream(&stream_, CU_STREAM_DEFAULT);
    }
  }

  ~CudaStream() override {
    if (has_loose_copies_) driver().await_stream.attempt(stream_);
    if (stream_ != CU_STREAM_PER_THREAD) driver().destroy_stream.attempt(stream_);
  }

  void wait() override {
    driver().await_stream(stream_);
    has_loose_copies_ = false;
  }

  std::unique_ptr<Event> mark() override {
    auto event = std::make_unique<CudaEvent>(context_, stream_);
    has_loose_copies_ = false;
    return event;
  }

 private:
  Count largest_pitch() override {
    if (largest_pitch_ == 0) {
      driver().device_attribute(&largest_pitch_, CU_DEVICE_ATTRIBUTE_MAX_PITCH, device_of(place_));
    }
    return largest_pitch_;
  }

  void copy_row(Count from, Count to, Count bytes, Direction /*direction*/) override {
    driver().copy_row(to, from, bytes, stream_);
  }

  void copy_rows(const Rows& rows) override {
    CUDA_MEMCPY2D copy{};
    if (rows.direction == Direction::to_device) {
      copy.srcMemoryType = CU_MEMORYTYPE_HOST;
      copy.srcHost = pointer_to(rows.from);
      copy.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
      copy.dstDevice = rows.to;
    } else {
      copy.srcMemoryType = CU_MEMORYTYPE_UNIFIED;
      copy.srcDevice = rows.from;
      copy.dstMemoryType = CU_MEMORYTYPE_HOST;
      copy.dstHost = pointer_to(rows.to);
    }
    copy.srcPitch = rows.from_pitch;
    copy.dstPitch = rows.to_pitch;
    copy.WidthInBytes = rows.width;
    copy.Height = rows.height;
    driver().copy_rows(&copy, stream_);
  }

  Place place_;
  std::shared_ptr<void> context_ = context_for(place_);
  Scope scope_{context_.get()};
  CUstream stream_ = CU_STREAM_PER_THREAD;
  int largest_pitch_ = 0;
};

class CudaRuntime final : public Runtime {
 public:
  CudaRuntime() : Runtime(kCuda) {}

  // The context is null for memory from a pool or the virtual memory API.
  Place locate(Count address) override {
    unsigned type = 0;
    unsigned is_managed = 0;
    void* context = nullptr;
    int device = 0;
    CUdeviceptr start = 0;
    std::size_t size = 0;
    std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
                     CU_POINTER_ATTRIBUTE_CONTEXT,          CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                     CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    std::array<void*, names.size()> values{&type, &is_managed, &context, &device, &start, &size};
    const CUresult result =
        driver().attributes.attempt(names.size(), names.data(), values.data(), address);
    // Any other failure means that the driver does not know the memory: it is the stub, is not
    // initialised or is shutting down. After a kernel's fault it cannot tell, and the program may
    // well report that fault to the other ranks from host memory.
    if (result >= CUDA_ERROR_ILLEGAL_ADDRESS && result <= CUDA_ERROR_LAUNCH_FAILED &&
        furthest_end(address, Access::read) <= address) {
      driver().attributes.accept(result);
    }
    if (result != CUDA_SUCCESS || (is_managed == 0 && type != CU_MEMORYTYPE_DEVICE)) return {};
    return {.is_device = true,
            .is_managed = is_managed != 0,
            .runtime = this,
            .context = context,
            .device = device,
            .range = {static_cast<Count>(start), static_cast<Count>(start + size)}};
  }

  std::unique_ptr<Stream> stream_for(const Place& place) override {
    return std::make_unique<CudaStream>(place);
  }

  bool await_device(const Place& place) override {
    const auto context = context_for(place);
    const Scope scope(context.get());
    driver().await_context();
    return true;
  }

  Count pin_owner(const Place& place) override { return address_of(context_for(place).get()); }

  bool pin(Span memory, const Place& place) override {
    const auto context = context_for(place);
    const Scope scope(context.get());
    return driver().register_memory.attempt(pointer_to(memory.first), memory.last - memory.first,
                                            CU_MEMHOSTREGISTER_PORTABLE) == CUDA_SUCCESS;
  }

  bool is_still_pinned(Count address) override {
    unsigned type = 0;
    CUpointer_attribute name = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    void* value = &type;
    driver().attributes.attempt(1, &name, &value, address);
    return type == CU_MEMORYTYPE_HOST;
  }
};

}  // namespace
}  // namespace cuda

const bool kServesCuda = true;

std::unique_ptr<Runtime> bind_cuda() {
  if (loaded_library(cuda::kSoname) == nullptr) return nullptr;
  auto driver = std::make_unique<cuda::Driver>();
  if (!driver->library.has_all_entries) return nullptr;
  cuda::bound_driver = driver.release();
  return std::make_unique<cuda::CudaRuntime>();
}

}  // namespace sluice::gpu
