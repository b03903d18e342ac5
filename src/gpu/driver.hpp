// Notices when the program loads a GPU runtime, which is often long after Init. Sluice itself never
// loads or initialises one.
//
// It serves CUDA's memory unless it is told not to. Its code for the other vendors has not met
// hardware, so it serves theirs only when it is asked to.
#pragma once

#include <optional>

#include "base/tripwire.hpp"
#include "gpu/runtime.hpp"

namespace sluice::gpu {

// While Sluice waits for the driver, the tripwire is the link after the last library in the
// loader's list.
inline bool may_matter() { return tripwire.stops_all(); }

void start_watching_for_driver();

// For a rank that has no GPU itself, but whose one-sided calls reach one.
void matter_from_now_on();

inline std::atomic<bool> waits_for_devices = false;

bool serves_other_vendors();

// Whether a runtime is loaded whose memory Sluice serves.
bool driver_is_loaded();
bool is_served(Api api);

// Never remembered, since a freed address can come back as another kind of memory.
Place locate(Count address);

// These also count the runtimes that are not served, for waiting and for explaining.
bool any_runtime_is_loaded();
Place locate_with_any_runtime(Count address);
std::optional<Api> api_at(Count address);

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
