// All that Sluice asks of the CUDA driver. A failure throws, naming the driver's call.
#pragma once

#include "base/count.hpp"
#include "base/lifetime.hpp"

namespace sluice::gpu {

extern const bool kServesCuda;

// False if the library is no usable driver, or Sluice was built without CUDA.
bool bind_driver(void* library);

struct Place {
  bool is_device = false;  // Managed memory too: system calls and network cards may not reach it.
  bool is_managed = false;
  bool is_pinned = false;
  void* context = nullptr;  // Null for memory from a pool or the virtual memory API.
  int device = 0;
  Span range{};  // Addresses that are known to be alike.
};

// Never remembered, since a freed address can come back as another kind of memory.
Place locate(Count address);

enum class Direction { to_host, to_device };

// `height` rows of `width` bytes, whose starts are a pitch apart.
struct Rectangle {
  Count device;
  Count host;
  Count width;
  Count height;
  Count device_pitch;
  Count host_pitch;
};

// Asynchronous copies in the context of some device memory. The stream is made anew each time, as
// a device reset would destroy a kept one unnoticed. It is a blocking stream, so that it follows
// the program's own copies on the default stream. No call changes the thread's current context.
class Stream : Immovable {
 public:
  explicit Stream(const Place& place);
  ~Stream();

  [[nodiscard]] bool serves(const Place& place) const {
    return place.context == place_.context && place.device == place_.device;
  }

  void copy(const Rectangle& rectangle, Direction direction);
  bool is_idle();
  void wait();

  // For every context. Pinning only adds speed, so failure is no error.
  bool pin(void* memory, Count size);

 private:
  Place place_;
  void* context_ = nullptr;
  void* stream_ = nullptr;
  Count largest_pitch_ = 0;
  bool holds_primary_ = false;
  bool is_idle_ = true;
};

}  // namespace sluice::gpu
