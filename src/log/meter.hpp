// Counts the bytes of a call that the watchdog is watching. Otherwise there is no meter.
#pragma once

#include <atomic>
#include <memory>
#include <utility>

#include "base/count.hpp"
#include "base/lifetime.hpp"

namespace sluice {

// The tasks of a call hold its meter while they wait, so it lasts until the last of them ends.
class Meter : public std::enable_shared_from_this<Meter>, Immovable {
 public:
  // While one exists, this thread works for the given meter.
  class Scope : Immovable {
   public:
    explicit Scope(Meter* meter) : outer_(std::exchange(current_, meter)) {}
    ~Scope() { current_ = outer_; }

   private:
    Meter* outer_;
  };

  static std::shared_ptr<Meter> current() {
    return current_ != nullptr ? current_->shared_from_this() : nullptr;
  }

  static void expect(Count bytes) {
    if (current_ != nullptr) current_->due += bytes;
  }

  static void count(Count bytes) {
    if (current_ == nullptr) return;
    current_->done += bytes;
    done_by_all += bytes;
  }

  std::atomic<Count> due = 0;  // Zero unless the call is split.
  std::atomic<Count> done = 0;
  static inline std::atomic<Count> done_by_all = 0;

 private:
  static inline thread_local Meter* current_ = nullptr;
};

}  // namespace sluice
