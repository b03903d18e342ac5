// A program may free a communicator, datatype or op while a request still needs it. The MPI's own
// requests hold a reference; Sluice's put the real free off instead.
#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include "datatype/size.hpp"

namespace sluice {

// Make and destroy these only in the program's own calls, without the Lock.
class Pin {
 public:
  enum class Kind { communicator, datatype, op };
  using Object = std::pair<Kind, std::uintptr_t>;

  template <class Handle>
  Pin(Kind kind, Handle handle) : object_(kind, bits_of(handle)) {
    hold();
  }
  Pin(Pin&& other) noexcept
      : object_(std::move(other.object_)), holds_(std::exchange(other.holds_, false)) {}
  Pin& operator=(Pin&&) = delete;
  ~Pin();

  // If the object is pinned, has its last pin call `free`, and returns true.
  static bool put_off(const Object& object, std::function<void()> free);

 private:
  void hold();

  Object object_;
  bool holds_ = true;
};

template <class Handle>
int free_unless_pinned(Pin::Kind kind, Handle* handle, Handle null, int (*free)(Handle*)) {
  const auto later = [free](Handle freed) { return [=]() mutable { free(&freed); }; };
  if (handle == nullptr || !Pin::put_off({kind, bits_of(*handle)}, later(*handle))) {
    return free(handle);
  }
  *handle = null;
  return MPI_SUCCESS;
}

}  // namespace sluice
