// Copies: checked when they are issued, and made as late as the rules allow.
#include <cstring>

#include "driver.h"

namespace standin {
namespace {

constexpr std::size_t kPitchAlignment = 512;

// One end of a copy, and the kind of memory that the caller says it is.
struct End {
  CUmemorytype claimed;
  CUdeviceptr start;
  std::size_t pitch = 0;
};

End host(const void* pointer) { return {CU_MEMORYTYPE_HOST, address_of(pointer)}; }
End device(CUdeviceptr address) { return {CU_MEMORYTYPE_DEVICE, address}; }
End unified(CUdeviceptr address) { return {CU_MEMORYTYPE_UNIFIED, address}; }

bool pageable(const End& end) { return find(end.start) == nullptr; }
bool on_host(const End& end) { return pageable(end) || find(end.start)->on_host(); }

struct Copy {
  End target;
  End source;
  std::size_t width;
  std::size_t height = 1;

  [[nodiscard]] Range span(const End& end) const {
    return {end.start, (height - 1) * end.pitch + width};
  }

  void move(const char* from) const {
    for (std::size_t row = 0; row < height; ++row) {
      std::memmove(bytes_at(target.start) + row * target.pitch, from + row * source.pitch, width);
    }
  }
};

// A range is all pageable, or lies in one allocation, or in adjacent mappings of one reservation.
void check(Range range, CUmemorytype claimed) {
  const CUdevice device = current()->device;
  const Allocation* const first = find(range.start);
  if (first == nullptr) {
    require(claimed != CU_MEMORYTYPE_DEVICE && !any_allocation_in(range) &&
            !standin_owns(reinterpret_cast<void*>(range.start)));
    return;
  }
  require(claimed != CU_MEMORYTYPE_HOST || first->on_host() || !first->faults());
  require(range.end() <= first->reservation.end());
  for (CUdeviceptr at = range.start; at < range.end(); at = find(at)->range.end()) {
    require(find(at) != nullptr && (find(at)->accessible_from >> device & 1U) != 0);
  }
}

bool check(const Copy& copy) {
  current();
  if (copy.width == 0 || copy.height == 0) {
    return false;
  }
  check(copy.span(copy.source), copy.source.claimed);
  check(copy.span(copy.target), copy.target.claimed);
  return true;
}

// One to pageable memory blocks, as NVIDIA says that it may.
void start(const Copy& copy, CUstream handle) {
  CUstream stream = resolve(handle);
  require(stream->context == current(), CUDA_ERROR_INVALID_HANDLE);
  if (!check(copy)) {
    return;
  }
  enqueue(stream, {[copy] { copy.move(bytes_at(copy.source.start)); }, copy.span(copy.source),
                   copy.span(copy.target)});
  if (pageable(copy.source) || pageable(copy.target)) {
    counter("pageable bytes") += static_cast<std::int64_t>(copy.width * copy.height);
  }
  if (pageable(copy.target)) {
    finish(stream);
  }
}

// Only a copy to the host, or from pinned memory, is complete when a "synchronous" call returns.
void make(const Copy& copy) {
  if (!check(copy)) {
    return;
  }
  forbid_during_capture();
  CUstream legacy = current()->legacy;
  const char* const from = bytes_at(copy.source.start);
  if (pageable(copy.source) && !on_host(copy.target)) {
    std::vector<char> staged(from, from + copy.span(copy.source).bytes);
    enqueue(legacy, {[copy, staged = std::move(staged)] { copy.move(staged.data()); }});
    return;
  }
  enqueue(legacy, {[copy, from] { copy.move(from); }});
  if (on_host(copy.source) || on_host(copy.target)) {
    finish(legacy);
  }
}

End corner(CUmemorytype type, const void* on_host, CUdeviceptr elsewhere, std::size_t x,
           std::size_t y, std::size_t pitch, std::size_t width) {
  require(type == CU_MEMORYTYPE_HOST || type == CU_MEMORYTYPE_DEVICE ||
          type == CU_MEMORYTYPE_UNIFIED);
  require(x + width <= pitch && pitch <= max_pitch());
  return {type, (type == CU_MEMORYTYPE_HOST ? address_of(on_host) : elsewhere) + y * pitch + x,
          pitch};
}

Copy rectangle(const CUDA_MEMCPY2D& given) {
  const Copy copy{corner(given.dstMemoryType, given.dstHost, given.dstDevice, given.dstXInBytes,
                         given.dstY, given.dstPitch, given.WidthInBytes),
                  corner(given.srcMemoryType, given.srcHost, given.srcDevice, given.srcXInBytes,
                         given.srcY, given.srcPitch, given.WidthInBytes),
                  given.WidthInBytes, given.Height};
  // Within a device, only pitches that cuMemAllocPitch would choose are sure to work.
  require(on_host(copy.source) || on_host(copy.target) ||
          (copy.source.pitch | copy.target.pitch) % kPitchAlignment == 0);
  return copy;
}

}  // namespace
}  // namespace standin

using namespace standin;

DRIVER_CALL(cuMemcpy, (CUdeviceptr to, CUdeviceptr from, size_t bytes), {
  make({unified(to), unified(from), bytes});
})
DRIVER_CALL(cuMemcpyHtoD, (CUdeviceptr to, const void* from, size_t bytes), {
  make({device(to), host(from), bytes});
})
DRIVER_CALL(cuMemcpyDtoH, (void* to, CUdeviceptr from, size_t bytes), {
  make({host(to), device(from), bytes});
})
DRIVER_CALL(cuMemcpyDtoD, (CUdeviceptr to, CUdeviceptr from, size_t bytes), {
  make({device(to), device(from), bytes});
})
DRIVER_CALL(cuMemcpy2D, (const CUDA_MEMCPY2D* copy), { make(rectangle(*copy)); })

DRIVER_CALL(cuMemcpyAsync, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream), {
  start({unified(to), unified(from), bytes}, stream);
})
DRIVER_CALL(cuMemcpyHtoDAsync, (CUdeviceptr to, const void* from, size_t bytes, CUstream stream), {
  start({device(to), host(from), bytes}, stream);
})
DRIVER_CALL(cuMemcpyDtoHAsync, (void* to, CUdeviceptr from, size_t bytes, CUstream stream), {
  start({host(to), device(from), bytes}, stream);
})
DRIVER_CALL(cuMemcpyDtoDAsync, (CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream), {
  start({device(to), device(from), bytes}, stream);
})
DRIVER_CALL(cuMemcpy2DAsync, (const CUDA_MEMCPY2D* copy, CUstream stream),
            { start(rectangle(*copy), stream); })

DRIVER_CALL(cuMemsetD8, (CUdeviceptr to, unsigned char value, size_t bytes), {
  check({to, bytes}, CU_MEMORYTYPE_DEVICE);
  enqueue(current()->legacy, {[to, value, bytes] { std::memset(bytes_at(to), value, bytes); }});
})

DRIVER_CALL(cuMemsetD32, (CUdeviceptr to, unsigned value, size_t words), {
  require(to % sizeof value == 0);
  check({to, words * sizeof value}, CU_MEMORYTYPE_DEVICE);
  enqueue(current()->legacy, {[to, value, words] {
            std::fill_n(reinterpret_cast<unsigned*>(bytes_at(to)), words, value);
          }});
})
