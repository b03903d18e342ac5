// How a task waits. All of this is for use under the Lock.
#pragma once

#include <chrono>
#include <coroutine>
#include <exception>
#include <memory>
#include <utility>

#include "base/list.hpp"
#include "log/meter.hpp"

namespace sluice {

// A task that has stopped, as an entry in the list of whatever it waits for.
class Suspension : public Link {
 public:
  static void await_resume() {}

  // Has the next round resume it.
  void make_ready();

  // Returns whether there were any.
  static bool resume_ready();

 protected:
  void suspend(std::coroutine_handle<> task, auto& list) {
    task_ = task;
    list.push_back(*this);
  }

 private:
  std::coroutine_handle<> task_;
};

// `while (!condition) co_await signal.next();` costs nothing until the signal is raised.
class Signal : Immovable {
 public:
  class Wait : public Suspension {
   public:
    explicit Wait(Signal& signal, bool is_over = false) : signal_(signal), is_over_(is_over) {}

    [[nodiscard]] bool await_ready() const { return is_over_; }
    void await_suspend(std::coroutine_handle<> task) { suspend(task, signal_.waiting_); }

   private:
    Signal& signal_;
    bool is_over_;
  };

  Signal() = default;
  ~Signal() { raise(); }

  Wait next() { return Wait(*this); }

  void raise() {
    while (Suspension* const waiter = waiting_.front()) waiter->make_ready();
  }

  // Wakes only the task that has waited longest.
  void raise_one() {
    if (Suspension* const waiter = waiting_.front()) waiter->make_ready();
  }

 private:
  List<Suspension> waiting_;
};

// Goes on after the tasks that are ready now.
struct Yield : Suspension {
  static bool await_ready() { return false; }
  void await_suspend(std::coroutine_handle<> task) {
    List<Suspension> nowhere;
    suspend(task, nowhere);
    make_ready();
  }
};

class Polled : public Suspension {
 public:
  [[nodiscard]] virtual bool await_ready() = 0;
  void await_suspend(std::coroutine_handle<> task);

  // Makes those ready whose condition has come true.
  static void poll_all();

 protected:
  ~Polled() = default;
};

// co_await Until([&] { return ...; }), for what raises no signal, such as a clock or a GPU. Every
// round evaluates the condition, so only a few tasks may wait like this.
template <class Condition>
class Until final : public Polled {
 public:
  explicit Until(Condition is_met) : is_met_(is_met) {}

  bool await_ready() override { return is_met_(); }

 private:
  Condition is_met_;
};

class UnlockedWork : public Suspension {
 public:
  static bool await_ready() { return false; }
  void await_suspend(std::coroutine_handle<> task);
  void await_resume() const {
    if (error_) std::rethrow_exception(error_);
  }

  // Takes the oldest out of the queue, or returns null.
  static UnlockedWork* take();

  // Without the Lock.
  void run();

 protected:
  ~UnlockedWork() = default;
  virtual void work() = 0;

 private:
  std::exception_ptr error_;
};

// co_await Unlocked([&] { ... }) has a round do that without the Lock: it may run the program's
// code.
template <class Work>
class Unlocked final : public UnlockedWork {
 public:
  explicit Unlocked(Work its_work) : work_(its_work) {}

 private:
  void work() override { work_(); }

  Work work_;
};

class Deadline {
 public:
  explicit Deadline(std::chrono::milliseconds wait) : time_(Clock::now() + wait) {}

  [[nodiscard]] bool has_passed() const { return Clock::now() > time_; }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point time_;
};

// co_await delay(wait) goes on in the first round after that time.
inline auto delay(std::chrono::milliseconds wait) {
  return Until([deadline = Deadline(wait)] { return deadline.has_passed(); });
}

}  // namespace sluice
