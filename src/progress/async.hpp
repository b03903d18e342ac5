// Keeps split messages moving while the program sits in a call that Sluice cannot poll from:
// through Open MPI's own progress loop, and from a helper thread on other MPIs.
#pragma once

#include <atomic>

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

// With `watch_when_idle` it also looks for notices now and then while nothing is pending: a rank
// whose small receive truncated a head does not know that the sender is waiting to hear so.
void start_async_progress(bool watch_when_idle);
void stop_async_progress();

// Work has arrived.
void wake_async_progress();

inline std::atomic<bool> has_async_progress = false;

// Without a driver, waiting for any request has to serve the messages that were already released.
inline bool needs_no_rounds() {
  return has_async_progress.load(std::memory_order_relaxed) ||
         !is_busy.load(std::memory_order_relaxed);
}

// For calls that poll the MPI while they hold the Lock, where a hook can do nothing.
void poll_now_and_then();

// Up to MPICH 3.2, file calls hold the MPI's global lock while they call Sluice. A thread that
// waits for the engine has to yield that lock, as the engine's holder may need it to finish.
void yield_mpi_lock();

bool is_complete_in_hook(MPI_Request request);

}  // namespace sluice
