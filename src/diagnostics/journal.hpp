// What each thread waits for, and what the rank has posted. It is kept only for the watchdog: the
// front then sends every call through here.
//
// Its readers call no MPI and never take the engine's Lock, which a stuck thread may hold.
#pragma once

#include <chrono>

#include "base/record.hpp"
#include "hang/standing.hpp"

namespace sluice::journal {

// Makes the call through `entry`.
int record(const CallRecord& call, void* entry);

struct Stillness {
  using Duration = std::chrono::steady_clock::duration;

  Duration of_rank{};    // Since a call last got anywhere, or a thread has been stuck if longer.
  Duration in_call{};    // For which a thread has been in one call, or has polled in vain.
  bool is_news = false;  // Whether that call has yet to be described.
};

// For one thread to call now and then. A split transfer that moves resets both times.
Stillness look();

// Adds the call that has lasted longest.
void describe(hang::Standing& standing);
void mark_as_reported();

}  // namespace sluice::journal
