// All that Sluice asks of the CUDA driver. A failure throws, naming the driver's call.
#pragma once

#include <memory>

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

// The calling thread's own default stream, in the context of some device memory. It follows both
// the legacy default stream and, in a program that has them, the per-thread one. The driver keeps
// it, so that no device reset leaves Sluice with a dead handle.
//
// The context is current for as long as this exists, so it must not outlast a few driver calls.
class Stream : Immovable {
 public:
  explicit Stream(const Place& place);
  ~Stream();

  [[nodiscard]] bool serves(const Place& place) const {
    return place.context == place_.context && place.device == place_.device;
  }

  void copy(const Rectangle& rectangle, Direction direction);
  void wait();

  // For every context. Pinning only adds speed, so failure is no error.
  static bool pin(void* memory, Count size, const Place& place);

 private:
  friend class Event;
  struct State;

  Place place_;
  std::unique_ptr<State> state_;
};

// The end of a stream's copies so far, for any thread to look for. Its destructor waits for it.
class Event : Immovable {
 public:
  explicit Event(Stream& stream);
  ~Event();

  bool has_passed();
  void wait();

 private:
  std::shared_ptr<void> context_;
  void* event_ = nullptr;
};

}  // namespace sluice::gpu
