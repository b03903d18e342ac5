// Runs the tasks of split calls. One round tests all of Sluice's real requests in one call, and
// then resumes each task whose condition has come true.
#pragma once

#include <sched.h>

#include <atomic>
#include <chrono>
#include <list>
#include <optional>

#include "base/lifetime.hpp"
#include "log/meter.hpp"
#include "progress/task.hpp"
#include "real.hpp"

namespace sluice {

// Guards all of the engine's shared state. It is recursive, because the MPI may call back into
// Sluice, and is never held while waiting for another rank.
class Lock : Immovable {
 public:
  Lock();
  ~Lock();
};

// Whether any spawned task is unfinished.
inline std::atomic<bool> is_busy = false;

// Lets a task run on by itself. An exception that escapes it stops the job.
void spawn(Task task);

// Destroys the tasks that are left when the MPI ends.
void abandon_tasks();

// MPICH's progress hook may call the MPI only in ways that make no progress themselves.
enum class Caller { program, async, mpich_hook };

// One round, unless the engine is in use. Returns whether any task advanced.
bool progress(Caller caller = Caller::program);

// Tells the helper thread whether the program is doing the work itself.
inline std::atomic<bool> program_made_progress = false;

// Call without the Lock.
template <class Condition>
void progress_until(Condition is_met) {
  constexpr int kSpinsBeforeYielding = 32;
  for (int idle = 0; !is_met();) {
    idle = progress() ? 0 : std::min(idle + 1, kSpinsBeforeYielding);
    if (idle == kSpinsBeforeYielding) sched_yield();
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

class Deadline {
 public:
  explicit Deadline(std::chrono::milliseconds wait) : time_(Clock::now() + wait) {}

  [[nodiscard]] bool has_passed() const { return Clock::now() > time_; }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point time_;
};

// A suspended task's place in the scheduler.
class Waiter : Immovable {
 public:
  [[nodiscard]] virtual bool await_ready() = 0;
  void await_suspend(std::coroutine_handle<> task);
  void await_resume() {}

  void resume();

 protected:
  Waiter() = default;
  ~Waiter() { leave(); }

 private:
  void leave();

  std::coroutine_handle<> task_;
  std::shared_ptr<Meter> meter_;
  std::optional<std::list<Waiter*>::iterator> place_;
};

// co_await Until([&] { return ...; }). The condition is evaluated every round: keep it cheap.
template <class Condition>
class Until final : public Waiter {
 public:
  explicit Until(Condition is_met) : is_met_(is_met) {}

  bool await_ready() override { return is_met_(); }

 private:
  Condition is_met_;
};

// A real request of Sluice's own. Destroying it unfinished cancels it.
class Pending : Immovable {
 public:
  Pending() = default;
  ~Pending() { abandon(); }

  // Calls a nonblocking function of the MPI's, and returns its result.
  template <class Function, class... Arguments>
  [[nodiscard]] int start(Function function, Arguments... arguments) {
    MPI_Request request = MPI_REQUEST_NULL;
    const int result = function(arguments..., &request);
    if (result == MPI_SUCCESS) watch(request);
    return result;
  }

  // As of the last round.
  [[nodiscard]] bool done() const { return !index_; }

  // As of now.
  bool test();

  // Throws if the request failed.
  Task completion() const;

  void cancel();

  // Cancels it and does not wait for the result.
  void abandon();

  [[nodiscard]] const MPI_Status& status() const { return status_; }
  [[nodiscard]] int error() const { return error_; }

  // Needs no Lock.
  static std::size_t in_flight() { return in_flight_.load(std::memory_order_relaxed); }

  // Returns whether any was complete.
  static bool test_all();

 private:
  void watch(MPI_Request request);
  void settle(const MPI_Status& status, int error);

  static inline std::atomic<std::size_t> in_flight_ = 0;

  std::optional<std::size_t> index_;
  MPI_Status status_{};
  int error_ = MPI_SUCCESS;
};

}  // namespace sluice
