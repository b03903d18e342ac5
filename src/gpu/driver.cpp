#include "gpu/driver.hpp"

#include <dlfcn.h>
#include <link.h>

#include <mutex>
#include <string>

#include "settings/settings.hpp"

namespace sluice::gpu {
namespace {

// Asking the loader takes a lock and more time than a small message. But any library that it adds
// shows in the link after the last one. That one must stay loaded to be watched, so it is an empty
// library of Sluice's own, loaded anew each time to move it to the end.
class Watch {
 public:
  std::atomic<bool> has_driver = false;

  void look() {
    const std::lock_guard guard(mutex_);
    if (is_over_ || *next_library_ == nullptr) return;
    tripwire.follow(&kTripped);
    next_library_ = &kTripped;
    if (sentinel_ != nullptr) dlclose(sentinel_);
    sentinel_ = dlopen(sentinel_path().c_str(), RTLD_LAZY | RTLD_LOCAL);
    // The handle is kept, since the runtime closes the driver if its start-up fails.
    if (void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)) {
      is_over_ = true;
      has_driver = bind_driver(driver);
      if (!has_driver && !stays_tripped_) tripwire.follow(&kUntripped);
    } else if (sentinel_ != nullptr) {
      link_map* entry = nullptr;
      dlinfo(sentinel_, RTLD_DI_LINKMAP, &entry);
      next_library_ = reinterpret_cast<const void* const*>(&entry->l_next);
      if (!stays_tripped_) tripwire.follow(next_library_);
    }
    dlerror();  // A miss is not the program's error to find.
  }

  void stay_tripped() {
    const std::lock_guard guard(mutex_);
    stays_tripped_ = true;
    tripwire.follow(&kTripped);
  }

 private:
  static std::string sentinel_path() {
    Dl_info back_end{};
    dladdr(&kTripped, &back_end);
    const std::string path = back_end.dli_fname;
    return path.substr(0, path.rfind('/')) + "/sentinel.so";
  }

  std::mutex mutex_;
  void* sentinel_ = nullptr;
  const void* const volatile* next_library_ = &kTripped;
  bool is_over_ = false;
  bool stays_tripped_ = false;
};

Watch& watch() { return immortal<Watch>(); }

struct Located {
  Count address = 0;
  Place place;
};

constinit thread_local Located call_buffer;

}  // namespace

void start_watching_for_driver() {
  if (settings().gpu != Settings::Gpu::off) watch().look();
}

void matter_from_now_on() { watch().stay_tripped(); }

bool driver_is_loaded() {
  if (!watch().has_driver && may_matter() && settings().gpu != Settings::Gpu::off) watch().look();
  return watch().has_driver;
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
