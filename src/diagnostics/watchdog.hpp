// SLUICE_WATCHDOG. The front sends every call through here only when it is set. The watchdog's
// thread reads what the calls have left for it: it calls no MPI and never takes the engine's Lock,
// which the stuck thread may hold.
#pragma once

#include "base/record.hpp"

namespace sluice {

// Makes the call through `entry`.
int watch_call(const CallRecord& record, void* entry);

}  // namespace sluice
