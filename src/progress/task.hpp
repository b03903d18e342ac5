#pragma once

#include <coroutine>
#include <exception>
#include <utility>

namespace sluice {

// A coroutine that starts at once and runs until it has to wait. One other task may await it, and
// gets its exception. Tasks run only under the engine's Lock.
class [[nodiscard]] Task {
 public:
  struct promise_type;  // NOLINT(readability-identifier-naming): the language's name.
  using Handle = std::coroutine_handle<promise_type>;

  struct ResumeParent : std::suspend_always {
    static std::coroutine_handle<> await_suspend(Handle task) noexcept {
      return task.promise().parent;
    }
  };

  struct promise_type {
    std::coroutine_handle<> parent = std::noop_coroutine();
    std::exception_ptr error;

    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    static std::suspend_never initial_suspend() { return {}; }
    static ResumeParent final_suspend() noexcept { return {}; }
    static void return_void() {}
    void unhandled_exception() { error = std::current_exception(); }
  };

  // A task with nothing to do.
  Task() = default;
  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, {})) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Task() {
    if (handle_) handle_.destroy();
  }

  [[nodiscard]] bool done() const { return !handle_ || handle_.done(); }

  void rethrow_error() const {
    if (handle_ && handle_.promise().error) std::rethrow_exception(handle_.promise().error);
  }

  struct Awaiter {
    const Task* task;

    [[nodiscard]] bool await_ready() const { return task->done(); }
    void await_suspend(std::coroutine_handle<> parent) const {
      task->handle_.promise().parent = parent;
    }
    void await_resume() const { task->rethrow_error(); }
  };

  Awaiter operator co_await() const { return {this}; }

 private:
  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

}  // namespace sluice
