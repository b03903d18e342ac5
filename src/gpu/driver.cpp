#include "gpu/driver.hpp"

#include <dlfcn.h>
#include <link.h>

#include <string>

#include "base/files.hpp"
#include "gpu/intent.hpp"
#include "settings/settings.hpp"

namespace sluice::gpu {
namespace {

// No lock of Sluice's is held while it asks the loader: a library's constructor may call MPI.
std::atomic<bool> is_waiting_for_driver = false;
std::atomic<bool> has_driver = false;
std::atomic<bool> stays_tripped = false;
std::atomic<unsigned long long> loads_searched = 0;

void look_for_driver() {
  unsigned long long loads = 0;
  const auto read_count = [](dl_phdr_info* first, std::size_t /*size*/, void* count) {
    *static_cast<unsigned long long*>(count) = first->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read_count, &loads);
  if (loads == loads_searched) return;
  // The handle is kept, since the runtime closes the driver if its start-up fails.
  if (void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)) {
    has_driver = bind_driver(driver);
    is_waiting_for_driver = false;
    tripwire.follow(has_driver || stays_tripped ? &kTripped : &kUntripped);
  }
  dlerror();  // A miss is not the program's error to find.
  loads_searched = loads;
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
  if (host_has_driver() || settings().gpu == Settings::Gpu::stage) {
    is_waiting_for_driver = true;
    tripwire.follow(link_after_last_library());
  }
  look_for_driver();
}

void matter_from_now_on() {
  stays_tripped = true;
  tripwire.follow(&kTripped);
}

bool driver_is_loaded() {
  if (is_waiting_for_driver && may_matter()) look_for_driver();
  return has_driver;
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
