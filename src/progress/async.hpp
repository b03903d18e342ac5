// Asynchronous progress: keeps split messages moving while the program sits in a call that Sluice
// cannot poll from. Open MPI's own progress loop runs the rounds; on other MPIs a helper thread
// does.
#pragma once

#include <atomic>
#include <optional>

#include "base/tripwire.hpp"
#include "progress/scheduler.hpp"

namespace sluice {

// What the program has been told. The MPI's own level is higher when it serves the helper thread.
inline std::optional<int> thread_level;

// Whether the program may call the MPI from several threads at once.
inline bool program_is_threaded() {
  return thread_level.value_or(MPI_THREAD_MULTIPLE) == MPI_THREAD_MULTIPLE;
}

// Whether Init has to ask for MPI_THREAD_MULTIPLE.
bool async_progress_needs_thread();

// The thread itself starts only when there is work for it. Stop it without the Lock.
void start_async_progress();
void stop_async_progress();

inline std::atomic<bool> has_async_progress = false;

// From now on, rounds are run now and then even when nothing is pending: notices may come.
void keep_listening();

// Whether work can arise during a blocking call: from a notice, or from another thread.
bool work_may_come_unasked();

// Under the Lock, when work has come or gone.
void update_async_progress();

// No blocking call then takes the fast path. Those that can poll do, and the others tell the helper
// thread when they are inside the MPI.
inline bool program_must_poll() {
  return tripwire.stops_blocking() && is_busy.load(std::memory_order_relaxed);
}

// From now on, the helper thread enters the MPI only while the program waits in it.
void gate_helper_thread();

// Before a call that blocks and cannot poll: says once if nothing will serve what is pending.
void warn_if_stranded(const char* call);

// For loops that poll the MPI themselves. It spaces out rounds that find nothing to do.
void poll_now_and_then();

bool is_complete_in_hook(MPI_Request request);

}  // namespace sluice
