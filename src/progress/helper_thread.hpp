// The thread that runs rounds on MPIs with no hook for them. It leaves the work to a program that
// is polling, and in a job that splits nothing it never starts.
//
// Any call that it makes to the MPI may run an op, error handler or attribute callback of the
// program's. So once the program has any, the thread is gated: it enters the MPI only while the
// program is inside an MPI call, and that call does not return before the thread has left.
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

// Opens the gate for as long as it lives.
class InsideMpi : Immovable {
 public:
  InsideMpi() {
    if (is_counted_) enter();
  }
  ~InsideMpi() {
    if (is_counted_) leave();
  }

 private:
  static void enter();
  static void leave();

  const bool is_counted_ = is_gated.load(std::memory_order_relaxed);
};

}  // namespace sluice::helper_thread
