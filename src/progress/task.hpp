#pragma once

#include <coroutine>
#include <exception>
#include <utility>

#include "base/list.hpp"

namespace sluice {

// A coroutine that starts at once and runs until it has to wait. One other task may await it, and
// gets its exception. Tasks run only under the engine's Lock.
class [[nodiscard]] Task {
 public:
  struct promise_type;  // NOLINT(readability-identifier-naming): the language's name.
  using Handle = std::coroutine_handle<promise_type>;

  struct ResumeParent : std::suspend_always {
    static std::coroutine_handle<> await_suspend(Handle task) noexcept {
      promise_type& promise = task.promise();
      if (promise.when_ended != nullptr) promise.when_ended->push_back(promise);
      return promise.parent;
    }
  };

  struct promise_type : Link {
    std::coroutine_handle<> parent = std::noop_coroutine();
    std::exception_ptr error;
    List<promise_type>* when_ended = nullptr;  // Where one that has no owner goes then.

    // Without these a frame is freed with no size, and cannot be recycled.
    static void* operator new(std::size_t size) { return ::operator new(size); }
    static void operator delete(void* frame, std::size_t size) { ::operator delete(frame, size); }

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

  // For the scheduler, which keeps the tasks that run by themselves.
  explicit Task(Handle handle) : handle_(handle) {}
  Handle release() { return std::exchange(handle_, {}); }

 private:
  Handle handle_;
};

}  // namespace sluice
