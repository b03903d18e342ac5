// The thread that runs rounds on MPIs with no hook for them. It leaves the work to a program that
// is polling, and in a job that splits nothing it never starts.
//
// Any call that it makes to the MPI may run an op, error handler or attribute callback of the
// program's. So once the program has any, the thread is gated: it enters the MPI only while the
// program is in a call that may wait for another rank, and that call does not return before the
// thread has left.
#pragma once

#include <atomic>

#include "base/lifetime.hpp"

namespace sluice::helper_thread {

// Starts or wakes the thread if there is work. False, with errno set, if it cannot start.
bool set_work(bool has_work);

void stop();

inline std::atomic<bool> is_gated = false;

// Returns once no ungated round is under way.
void close_gate();

// Whether it has ever had to advance a task. The program's calls then poll, which is far quicker.
inline std::atomic<bool> was_needed = false;

// Opens the gate for as long as it lives, if the call may wait.
class InsideMpi : Immovable {
 public:
  explicit InsideMpi(bool may_wait)
      : is_counted_(may_wait && is_gated.load(std::memory_order_relaxed)) {
    if (is_counted_) enter();
  }
  ~InsideMpi() {
    if (is_counted_) leave();
  }

 private:
  static void enter();
  static void leave();

  const bool is_counted_;
};

}  // namespace sluice::helper_thread
