// Keeps split messages moving while the program sits in a call that Sluice cannot poll from:
// through Open MPI's own progress loop, and from a helper thread on other MPIs.
#pragma once

#include <atomic>

#include "progress/scheduler.hpp"

namespace sluice {

// Whether Init has to ask for MPI_THREAD_MULTIPLE.
bool driver_needs_thread();

// With `watch_when_idle` it also looks for notices now and then while nothing is pending: a rank
// whose small receive truncated a head does not know that the sender is waiting to hear so.
void start_driver(bool watch_when_idle);
void stop_driver();

// MPICH ends its hooks and its locking before it runs the attribute callbacks of Finalize.
bool driver_survives_into_finalize();

// Work has arrived.
void wake_driver();

inline std::atomic<bool> has_driver = false;

// Without a driver, waiting for any request has to serve the messages that were already released.
inline bool needs_no_rounds() {
  return has_driver.load(std::memory_order_relaxed) || !is_busy.load(std::memory_order_relaxed);
}

// For calls that poll the MPI while they hold the Lock, where a hook can do nothing.
void stand_in_for_driver();

// Up to MPICH 3.2, file calls hold the MPI's global lock while they call Sluice. A thread that
// waits for the engine has to yield that lock, as the engine's holder may need it to finish.
bool mpi_calls_with_its_lock();
void yield_mpi_lock();

bool is_complete_in_hook(MPI_Request request);

}  // namespace sluice
