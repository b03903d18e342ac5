// Notices when the program loads the CUDA driver, which is often long after Init. Sluice itself
// never loads or initialises it.
#pragma once

#include "base/tripwire.hpp"
#include "gpu/cuda.hpp"

namespace sluice::gpu {

// While Sluice waits for the driver, the tripwire is the link after the last library in the
// loader's list.
inline bool may_matter() { return tripwire.stops_all(); }

void start_watching_for_driver();

// For a rank that has no GPU itself, but whose one-sided calls reach one.
void matter_from_now_on();

bool driver_is_loaded();

bool is_device_address(Count address);

// A buffer cannot be freed during the program's call, so the driver is asked about it only once.
// One of these spans the call.
class CallBuffer : Immovable {
 public:
  CallBuffer() = default;
  ~CallBuffer() {
    if (may_matter()) forget();
  }

  static bool is_on_device(Count address);

 private:
  static void forget();
};

// locate(), unless this is the buffer of the thread's call.
Place place_at(Count address);

}  // namespace sluice::gpu
