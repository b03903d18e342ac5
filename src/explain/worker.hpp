// A thread that sleeps until there is something to explain. It does for a signal handler what is
// not safe in one.
#pragma once

namespace sluice::explain_module::worker {

// Returns false if the system refuses. The job then loses nothing but the explanations.
bool start();

// A process whose main thread has left ends only with its last thread.
void stop();

// The rest is async-signal-safe.

// False in a child of fork(), and after stop().
bool is_running();

// If the calling thread is the worker, which has met a fault itself, this never returns.
void halt_if_own_thread();

// Has it call deal(parcel), which must copy what it needs at once. Returns whether that was done in
// time: the caller may hold a lock that it needs.
bool hand_over(void (*deal)(void*), void* parcel);

}  // namespace sluice::explain_module::worker
