// Host memory for staging. Pinning costs far more than a message, so a bounded pool is pinned once,
// a slab at a time. When it is full, pageable memory does the same job more slowly: waiting for
// room could deadlock.
#pragma once

#include "base/count.hpp"
#include "base/lifetime.hpp"
#include "gpu/runtime.hpp"

namespace sluice::gpu {

class HostMemory : Immovable {
 public:
  // Pageable. Its pages are zero, and cost nothing until they are touched.
  explicit HostMemory(Count size);

  // From the pool, if there is room and `place` is a device.
  HostMemory(Count size, const Place& place);

  ~HostMemory();

  [[nodiscard]] Count address() const { return address_; }

 private:
  enum class Source { pool, heap, mapping };

  Count size_;
  Count address_ = 0;
  Source source_ = Source::mapping;
};

bool pool_has_room_for(Count bytes);

// Transfers keep a single chunk in flight while this holds.
inline bool pool_is_overdrawn() { return !pool_has_room_for(1); }

}  // namespace sluice::gpu
