#include "gpu/driver.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <string>

#include "base/files.hpp"
#include "gpu/intent.hpp"
#include "settings/settings.hpp"

namespace sluice::gpu {
namespace {

// No lock of Sluice's is held while it asks the loader: a library's constructor may call MPI.
std::atomic<bool> is_waiting_for_driver = false;
std::atomic<bool> has_driver = false;
std::atomic<unsigned long long> loads_searched = 0;
PerApi<std::atomic<Runtime*>> runtimes{};

bool is_wanted(Api api) { return api == kCuda || serves_other_vendors(); }

void bind(Api api) {
  constexpr PerApi<std::unique_ptr<Runtime> (*)()> kBinders{bind_cuda, bind_hip, bind_level_zero};
  if (runtimes[api] != nullptr) return;
  std::unique_ptr<Runtime> runtime = kBinders[api]();
  if (Runtime* none = nullptr;
      !runtime || !runtimes[api].compare_exchange_strong(none, runtime.get())) {
    return;
  }
  [[maybe_unused]] const Runtime* const kept = runtime.release();
}

void look_for_driver() {
  unsigned long long loads = 0;
  const auto read_count = [](dl_phdr_info* first, std::size_t /*size*/, void* count) {
    *static_cast<unsigned long long*>(count) = first->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read_count, &loads);
  if (loads == loads_searched) return;
  for (const Api api : kApis) {
    bind(api);
    if (runtimes[api] == nullptr) continue;
    if (is_wanted(api)) has_driver = true;
    if (is_wanted(api) || waits_for_devices) matter_from_now_on();
  }
  if (has_driver && !serves_other_vendors() && !waits_for_devices) is_waiting_for_driver = false;
  dlerror();  // A miss is not the program's error to find.
  loads_searched = loads;
}

// An MPI may load runtimes that the program never uses, so only device memory ends the search.
Place locate_among(Count address, bool only_served) {
  for (const Api api : kApis) {
    Runtime* const runtime = runtimes[api];
    if (runtime == nullptr || (only_served && !is_wanted(api))) continue;
    const Place place = runtime->locate(address);
    if (!place.is_device) continue;
    if (is_waiting_for_driver) is_waiting_for_driver = false;
    return place;
  }
  constexpr Count kPage = 4096;
  const Count page = address & -kPage;
  return {.range = {page, page + kPage}};
}

// Asking the loader takes a lock and more time than a small message. But any library that it adds
// shows in the link after the last one. That one must stay loaded to be watched, so it is an empty
// library of Sluice's own. Once another has followed it, each call with a buffer asks the loader.
Tripwire::Word* link_after_last_library() {
  const std::string path = folder_of(file_holding(&kTripped)) + "/sentinel.so";
  void* const sentinel = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  link_map* entry = nullptr;
  if (sentinel == nullptr || dlinfo(sentinel, RTLD_DI_LINKMAP, &entry) != 0) return &kTripped;
  return reinterpret_cast<const void* const*>(&entry->l_next);
}

struct Located {
  Count address = 0;
  Place place;
};

constinit thread_local Located call_buffer;

}  // namespace

void start_watching_for_driver() {
  if (settings().gpu == Settings::Gpu::off) return;
  waits_for_devices = settings().gpu_sync;
  if (host_has_driver() || serves_other_vendors() || waits_for_devices) {
    is_waiting_for_driver = true;
    tripwire.follow(link_after_last_library());
  }
  look_for_driver();
}

void matter_from_now_on() { tripwire.follow(&kTripped); }

bool driver_is_loaded() {
  if (is_waiting_for_driver && may_matter()) look_for_driver();
  return has_driver;
}

bool serves_other_vendors() {
  return settings().gpu == Settings::Gpu::stage || settings().gpu_limit != 0;
}

bool is_served(Api api) { return driver_is_loaded() && runtimes[api] != nullptr && is_wanted(api); }

Place locate(Count address) { return locate_among(address, true); }

bool any_runtime_is_loaded() {
  return driver_is_loaded() ||
         std::ranges::any_of(kApis, [](Api api) { return runtimes[api] != nullptr; });
}

Place locate_with_any_runtime(Count address) { return locate_among(address, false); }

std::optional<Api> api_at(Count address) {
  const Place place = any_runtime_is_loaded() ? locate_with_any_runtime(address) : Place{};
  return place.is_device ? std::optional(place.runtime->api) : std::nullopt;
}

bool is_device_address(Count address) { return driver_is_loaded() && locate(address).is_device; }

bool CallBuffer::is_on_device(Count address) {
  if (!driver_is_loaded()) return false;
  const Place place = place_at(address);
  if (place.is_device) call_buffer = {address, place};
  return place.is_device;
}

void CallBuffer::forget() { call_buffer.place.is_device = false; }

Place place_at(Count address) {
  const Located& known = call_buffer;
  return known.place.is_device && known.address == address ? known.place : locate(address);
}

}  // namespace sluice::gpu
