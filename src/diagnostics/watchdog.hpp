// SLUICE_WATCHDOG. The first rank that has been stuck for that long takes a census of the job, and
// prints one report for all.
#pragma once

#include "base/record.hpp"
#include "hang/standing.hpp"

namespace sluice {

// Makes the call through `entry`.
int watch_call(const CallRecord& record, void* entry);

// For a thread of Sluice's. It tells less without the watchdog.
hang::Standing own_standing();

}  // namespace sluice
