// Runs the tasks of split calls. One round tests a sample of Sluice's real requests, and resumes
// the tasks whose event has come.
#pragma once

#include <atomic>

#include "progress/lock.hpp"
#include "progress/pending.hpp"
#include "progress/signal.hpp"
#include "progress/task.hpp"

namespace sluice {

// Whether MPI_Finalize ends something, or the end of the last session does.
enum class Lifetime { world, session };

// Whether any spawned task is unfinished.
inline std::atomic<bool> is_busy = false;

// Lets a task run on by itself. An exception that escapes it stops the job. Under the Lock.
void spawn(Task task, Lifetime lifetime);

// Destroys the tasks that are left at the end.
void abandon_tasks(Lifetime lifetime);

// MPICH's progress hook may call the MPI only in ways that make no progress themselves.
enum class Caller { program, async, mpich_hook };

// Of the round that this thread is in, if any.
inline thread_local const Caller* round_caller = nullptr;

// One round, unless the engine is in use. Returns whether any task advanced.
bool run_round(Caller caller = Caller::program);

// Rounds, for as long as they advance a task; but not without end.
bool progress(Caller caller = Caller::program);

// Tells the helper thread that the program is doing the work itself.
inline std::atomic<bool> program_made_progress = false;

// Call without the Lock.
template <class Condition>
void progress_until(Condition is_met) {
  assert(!Lock::is_held());
  constexpr int kSpinsBeforeYielding = 1000;
  for (int idle = 0; !is_met();) {
    idle = run_round() ? 0 : idle + 1;
    if (idle < kSpinsBeforeYielding) continue;
    yield_to_other_threads();
    --idle;
  }
}

// The same for a condition on the engine's state.
template <class Condition>
void progress_until_locked(Condition is_met) {
  progress_until([&] {
    const Lock lock;
    return is_met();
  });
}

// Runs start()'s task until it ends, or give_up() is true. Returns whether it has ended.
bool run_task(auto start, auto give_up) {
  struct Running {
    ~Running() {
      const Lock lock;
      task = {};
    }
    Task task;
  } running;
  bool has_ended = false;
  {
    const Lock lock;
    running.task = start();
  }
  progress_until([&] {
    if (const Lock lock; (has_ended = running.task.done())) return true;
    return give_up();
  });
  if (has_ended) running.task.rethrow_error();
  return has_ended;
}

void run_task(auto start) {
  run_task(start, [] { return false; });
}

// Completes a real request, with rounds meanwhile. Returns the MPI's result.
int wait_with_progress(MPI_Request* request, MPI_Status* status = MPI_STATUS_IGNORE);

}  // namespace sluice
