#include "request/pin.hpp"

#include <map>

#include "progress/scheduler.hpp"

namespace sluice {
namespace {

struct Hold {
  int pins = 0;
  std::function<void()> free;
};

auto& holds() { return immortal<std::map<Pin::Object, Hold>>(); }

}  // namespace

void Pin::hold() {
  const Lock lock;
  ++holds()[object_].pins;
}

Pin::~Pin() {
  if (!holds_) return;
  std::function<void()> free;
  {
    const Lock lock;
    if (--holds()[object_].pins == 0) free = std::move(holds().extract(object_).mapped().free);
  }
  // Outside the Lock, since it runs the program's attribute callbacks.
  if (free) free();
}

bool Pin::put_off(const Object& object, std::function<void()> free) {
  const Lock lock;
  const auto hold = holds().find(object);
  if (hold == holds().end()) return false;
  hold->second.free = std::move(free);
  return true;
}

}  // namespace sluice
