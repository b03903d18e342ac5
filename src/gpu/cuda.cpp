#include "gpu/cuda.hpp"

#include <cuda.h>
#include <dlfcn.h>

#include <array>
#include <utility>

#include "base/memory_map.hpp"
#include "mpi/failure.hpp"

namespace sluice::gpu {
namespace {

void* driver_library = nullptr;

template <class Function>
struct Entry {
  const char* name;
  Function* function = reinterpret_cast<Function*>(dlsym(driver_library, name));

  void operator()(auto... arguments) const { accept(function(arguments...)); }
  void accept(CUresult result) const;
};

// cuda.h renames a function to its current version, which is also the name to look up.
#define SLUICE_CUDA_NAME(function) #function
// NOLINTBEGIN(bugprone-macro-parentheses): `member` is being declared.
#define SLUICE_CUDA_ENTRY(member, function) \
  Entry<decltype(function)> member { SLUICE_CUDA_NAME(function) }
// NOLINTEND(bugprone-macro-parentheses)

struct Driver {
  SLUICE_CUDA_ENTRY(error_name, cuGetErrorName);
  SLUICE_CUDA_ENTRY(attributes, cuPointerGetAttributes);
  SLUICE_CUDA_ENTRY(push_context, cuCtxPushCurrent);
  SLUICE_CUDA_ENTRY(pop_context, cuCtxPopCurrent);
  SLUICE_CUDA_ENTRY(current_context, cuCtxGetCurrent);
  SLUICE_CUDA_ENTRY(current_device, cuCtxGetDevice);
  SLUICE_CUDA_ENTRY(get_device, cuDeviceGet);
  SLUICE_CUDA_ENTRY(device_attribute, cuDeviceGetAttribute);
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

const Driver& driver() { return immortal<Driver>(); }

template <class Function>
void Entry<Function>::accept(CUresult result) const {
  if (result == CUDA_SUCCESS) return;
  const char* error = nullptr;
  driver().error_name.function(result, &error);
  throw Failure{MPI_ERR_OTHER,
                text(name, " failed with ", error != nullptr ? error : "an unknown error", " (",
                     static_cast<int>(result),
                     ") while copying a GPU buffer. Check that the buffer is still allocated and "
                     "large enough, and that no earlier kernel has failed.")};
}

// Makes a context current, and allows calls that a graph capture on any thread would forbid.
class Scope : Immovable {
 public:
  explicit Scope(void* context) {
    driver().push_context(static_cast<CUcontext>(context));
    driver().swap_capture_mode.function(&mode_);
  }

  ~Scope() {
    CUcontext popped = nullptr;
    driver().swap_capture_mode.function(&mode_);
    driver().pop_context.function(&popped);
  }

 private:
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

CUdevice device_of(const Place& place) {
  CUdevice device = 0;
  driver().get_device(&device, place.device);
  return device;
}

// For memory that has no context, the thread's own comes first: a program that makes its contexts
// may not use the primary one, which would then be built and torn down for every copy.
std::shared_ptr<void> context_for(const Place& place) {
  const auto borrowed = [](void* context) {
    return std::shared_ptr<void>(std::shared_ptr<void>(), context);
  };
  if (place.context != nullptr) return borrowed(place.context);
  const CUdevice device = device_of(place);
  CUcontext context = nullptr;
  if (CUdevice current = 0;
      driver().current_device.function(&current) == CUDA_SUCCESS && current == device) {
    driver().current_context(&context);
    return borrowed(context);
  }
  driver().retain_primary(&context, device);
  return {context, [device](void* /*context*/) { driver().release_primary.function(device); }};
}

}  // namespace

const bool kServesCuda = true;

bool bind_driver(void* library) {
  driver_library = library;
  // The newest of the entries: a driver that has it has them all.
  return driver().release_primary.function != nullptr;
}

Place locate(Count address) {
  unsigned type = 0;
  unsigned is_managed = 0;
  CUdeviceptr start = 0;
  std::size_t size = 0;
  Place place;
  std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
                   CU_POINTER_ATTRIBUTE_CONTEXT,          CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                   CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  std::array<void*, names.size()> values{&type,         &is_managed, &place.context,
                                         &place.device, &start,      &size};
  const CUresult result =
      driver().attributes.function(names.size(), names.data(), values.data(), address);
  // Any other failure means that the driver does not know the memory: it is the stub, is not
  // initialised or is shutting down. After a kernel's fault it cannot tell, and the program may
  // well report that fault to the other ranks from host memory.
  if (result >= CUDA_ERROR_ILLEGAL_ADDRESS && result <= CUDA_ERROR_LAUNCH_FAILED &&
      furthest_end(address, Access::read) <= address) {
    driver().attributes.accept(result);
  }
  if (result == CUDA_SUCCESS && (is_managed != 0 || type == CU_MEMORYTYPE_DEVICE)) {
    place.is_device = true;
    place.is_managed = is_managed != 0;
    place.range = {static_cast<Count>(start), static_cast<Count>(start + size)};
    return place;
  }
  constexpr Count kPage = 4096;
  const Count page = address - address % kPage;
  return {.is_pinned = result == CUDA_SUCCESS && type == CU_MEMORYTYPE_HOST,
          .range = {page, page + kPage}};
}

struct Stream::State {
  explicit State(const Place& place) : context(context_for(place)), scope(context.get()) {}

  std::shared_ptr<void> context;
  Scope scope;
  CUstream stream = CU_STREAM_PER_THREAD;
  Count largest_pitch = 0;
  bool has_loose_copies = false;  // Neither awaited nor left to an event.
};

// If the program is capturing its stream, the copies would end up in its graph.
Stream::Stream(const Place& place) : place_(place), state_(std::make_unique<State>(place)) {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  driver().is_capturing(state_->stream, &capture);
  if (capture != CU_STREAM_CAPTURE_STATUS_NONE) {
    driver().create_stream(&state_->stream, CU_STREAM_DEFAULT);
  }
}

// The memory of a copy must outlive it, also when an error is on its way out.
Stream::~Stream() {
  if (state_->has_loose_copies) driver().await_stream.function(state_->stream);
  if (state_->stream != CU_STREAM_PER_THREAD) driver().destroy_stream.function(state_->stream);
}

void Stream::copy(const Rectangle& rectangle, Direction direction) {
  if (rectangle.height > 1 && state_->largest_pitch == 0) {
    int pitch = 0;
    driver().device_attribute(&pitch, CU_DEVICE_ATTRIBUTE_MAX_PITCH, device_of(place_));
    state_->largest_pitch = pitch;
  }
  state_->has_loose_copies = true;
  CUstream stream = state_->stream;
  auto [from, to, width, height, from_pitch, to_pitch] = rectangle;
  if (direction == Direction::to_device) {
    std::swap(from, to);
    std::swap(from_pitch, to_pitch);
  }
  if (height == 1 || std::min(from_pitch, to_pitch) < width ||
      std::max(from_pitch, to_pitch) > state_->largest_pitch) {
    for (Count row = 0; row < height; ++row) {
      driver().copy_row(to + row * to_pitch, from + row * from_pitch, width, stream);
    }
    return;
  }
  CUDA_MEMCPY2D rows{};
  if (direction == Direction::to_device) {
    rows.srcMemoryType = CU_MEMORYTYPE_HOST;
    rows.srcHost = pointer_to(from);
    rows.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
    rows.dstDevice = to;
  } else {
    rows.srcMemoryType = CU_MEMORYTYPE_UNIFIED;
    rows.srcDevice = from;
    rows.dstMemoryType = CU_MEMORYTYPE_HOST;
    rows.dstHost = pointer_to(to);
  }
  rows.srcPitch = from_pitch;
  rows.dstPitch = to_pitch;
  rows.WidthInBytes = width;
  rows.Height = height;
  driver().copy_rows(&rows, stream);
}

void Stream::wait() {
  driver().await_stream(state_->stream);
  state_->has_loose_copies = false;
}

bool Stream::pin(void* memory, Count size, const Place& place) {
  const State state(place);
  return driver().register_memory.function(memory, size, CU_MEMHOSTREGISTER_PORTABLE) ==
         CUDA_SUCCESS;
}

Event::Event(Stream& stream) : context_(stream.state_->context) {
  CUevent event = nullptr;
  driver().create_event(&event, CU_EVENT_DISABLE_TIMING);
  const CUresult result = driver().record_event.function(event, stream.state_->stream);
  if (result != CUDA_SUCCESS) driver().destroy_event.function(event);
  driver().record_event.accept(result);
  event_ = event;
  stream.state_->has_loose_copies = false;
}

Event::~Event() {
  if (event_ == nullptr) return;
  try {
    const Scope scope(context_.get());
    driver().await_event.function(static_cast<CUevent>(event_));
    driver().destroy_event.function(static_cast<CUevent>(event_));
  } catch (const Failure&) {
    // The context is gone, and its events with it.
  }
}

bool Event::has_passed() {
  if (event_ == nullptr) return true;
  const Scope scope(context_.get());
  const CUresult result = driver().query_event.function(static_cast<CUevent>(event_));
  if (result == CUDA_ERROR_NOT_READY) return false;
  driver().query_event.accept(result);
  driver().destroy_event(static_cast<CUevent>(std::exchange(event_, nullptr)));
  return true;
}

void Event::wait() {
  if (event_ == nullptr) return;
  const Scope scope(context_.get());
  driver().await_event(static_cast<CUevent>(event_));
  driver().destroy_event(static_cast<CUevent>(std::exchange(event_, nullptr)));
}

}  // namespace sluice::gpu
