#include "gpu/sync.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>
#include <set>
#include <string_view>

#include "base/text.hpp"
#include "gpu/copy.hpp"
#include "gpu/driver.hpp"
#include "log/say.hpp"

namespace sluice::gpu {
namespace {

// Addresses, and not places: a context may be gone by the time that they are used.
struct StandingMemory {
  std::mutex mutex;
  std::set<Count> addresses;
};

}  // namespace

void DeviceWait::for_memory(const Block& data) {
  for_each_device_part(data, [&](Count address, const Place& place) {
    if (!is_standing_) return for_place(place);
    auto& standing = immortal<StandingMemory>();
    const std::lock_guard guard(standing.mutex);
    standing.addresses.insert(address);
  });
}

void DeviceWait::for_standing_memory() {
  const auto is_call = [this](const char* name) {
    return std::string_view(call_).starts_with(name);
  };
  if (std::ranges::none_of(std::array{"MPI_Start", "MPI_Pready", "MPI_Win_fence", "MPI_Win_post"},
                           is_call)) {
    return;
  }
  std::vector<Place> places;
  {
    auto& standing = immortal<StandingMemory>();
    const std::lock_guard guard(standing.mutex);
    std::erase_if(standing.addresses, [&](Count address) {
      return !places.emplace_back(locate_with_any_runtime(address)).is_device;
    });
  }
  for (const Place& place : places) {
    if (place.is_device) for_place(place);
  }
}

// No runtime tells whether a device is busy. But an idle one answers in microseconds.
void DeviceWait::for_place(const Place& place) {
  using namespace std::chrono;
  if (std::ranges::any_of(awaited_, [&](const Place& other) { return other.is_beside(place); })) {
    return;
  }
  awaited_.push_back(place);
  const auto start = steady_clock::now();
  if (!place.runtime->await_device(place)) {
    return warn_once("no device wait",
                     text("SLUICE_GPU_SYNC has no effect: this ", kApiNames[place.runtime->api],
                          " runtime cannot wait for a whole device. Wait for the program's queues "
                          "before each MPI call."));
  }
  const auto waited = duration_cast<milliseconds>(steady_clock::now() - start);
  if (waited.count() == 0) return;
  say_once(call_, "busy device",
           text("waited ", waited.count(),
                " ms for the GPU. If the results are right only with SLUICE_GPU_SYNC, synchronise "
                "the stream that uses this call's buffers before the call."),
           Detail::call_site);
}

}  // namespace sluice::gpu
