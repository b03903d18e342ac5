// All that Sluice asks of a GPU vendor's runtime. A failure throws, naming the vendor's call.
#pragma once

#include <memory>

#include "base/count.hpp"
#include "base/lifetime.hpp"
#include "gpu/api.hpp"

namespace sluice::gpu {

class Runtime;

struct Place {
  [[nodiscard]] bool is_beside(const Place& other) const {
    return runtime == other.runtime && context == other.context && device == other.device;
  }

  bool is_device = false;  // Managed memory too: system calls and network cards may not reach it.
  bool is_managed = false;
  Runtime* runtime = nullptr;
  void* context = nullptr;  // These two mean something to the runtime alone.
  Count device = 0;
  Span range{};  // Addresses that are known to be alike.
};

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

// The end of a stream's copies so far, for any thread to look for. Its destructor waits for it.
class Event : Immovable {
 public:
  virtual ~Event() = default;

  virtual bool has_passed() = 0;
  virtual void wait() = 0;
};

// Copies to and from one device. It may change the thread's current device for as long as it
// exists, so it must not outlast a few calls. Its destructor waits for what no event follows: the
// memory of a copy must outlive it, also when an error is on its way out.
class Stream : Immovable {
 public:
  virtual ~Stream() = default;

  void copy(const Rectangle& rectangle, Direction direction);
  virtual void wait() = 0;
  virtual std::unique_ptr<Event> mark() = 0;

 protected:
  struct Rows {
    Count from;
    Count to;
    Count width;
    Count height;
    Count from_pitch;
    Count to_pitch;
    Direction direction;
  };

  bool has_loose_copies_ = false;  // Neither awaited nor left to an event.

 private:
  virtual Count largest_pitch() = 0;
  virtual void copy_row(Count from, Count to, Count bytes, Direction direction) = 0;
  virtual void copy_rows(const Rows& rows) = 0;
};

class Runtime : Immovable {
 public:
  explicit Runtime(Api its_api) : api(its_api) {}
  virtual ~Runtime() = default;

  // Of device memory only. It must not start a runtime that the program has not.
  virtual Place locate(Count address) = 0;

  virtual std::unique_ptr<Stream> stream_for(const Place& place) = 0;

  // Waits for all of the program's work on the device. False if the runtime has no way to.
  virtual bool await_device(const Place& place) = 0;

  // Pinning only adds speed, so failure is no error. It ends when its owner is reset, so pinned
  // memory may serve only the places that have the same owner.
  virtual Count pin_owner(const Place& place) = 0;
  virtual bool pin(Span memory, const Place& place) = 0;
  virtual bool is_still_pinned(Count address) = 0;

  const Api api;
};

[[noreturn]] void throw_failure_of(const char* call, const char* error, int result);

extern const bool kServesCuda;

// Null unless the program has loaded the vendor's library, and Sluice can use it.
std::unique_ptr<Runtime> bind_cuda();
std::unique_ptr<Runtime> bind_hip();
std::unique_ptr<Runtime> bind_level_zero();

}  // namespace sluice::gpu
