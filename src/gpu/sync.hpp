// SLUICE_GPU_SYNC: waits for the device before a call uses its memory, as the program should have.
#pragma once

#include <vector>

#include "datatype/layout.hpp"
#include "gpu/runtime.hpp"

namespace sluice::gpu {

// For one call. It waits once for each device.
class DeviceWait {
 public:
  // `is_standing` is for a persistent request or a window, whose memory later calls use unnamed.
  DeviceWait(const char* call, bool is_standing) : call_(call), is_standing_(is_standing) {}

  void for_memory(const Block& data);

  // If the call starts a request or opens a window to other ranks.
  void for_standing_memory();

 private:
  void for_place(const Place& place);

  const char* call_;
  bool is_standing_;
  std::vector<Place> awaited_;
};

}  // namespace sluice::gpu
