// Sluice's own requests to the MPI, and how they are tested: a bounded sample in each round, so
// that a round costs the same however many are pending.
#pragma once

#include <array>
#include <atomic>

#include "progress/lock.hpp"
#include "progress/signal.hpp"
#include "real.hpp"

namespace sluice {

// Use it under the Lock. Destroying it unfinished cancels it.
class Pending : public Link {
 public:
  // Only requests of one group share a call of Testsome: Open MPI refuses those of two sessions.
  // One with no group is tested alone, so that an error handler hears of its own error.
  explicit Pending(const void* group = nullptr) : group_(group) {}
  ~Pending() { abandon(); }

  // Calls a nonblocking function of the MPI's, and returns its result.
  template <class Function, class... Arguments>
  [[nodiscard]] int start(Function function, Arguments... arguments) {
    assert(Lock::is_held() && done());
    const int result = function(arguments..., &request_);
    is_active_ = result == MPI_SUCCESS;
    if (is_active_) in_flight_.store(in_flight() + 1, std::memory_order_relaxed);
    return result;
  }

  // Rounds test it from now on. Until then it cannot be next, and they need not.
  void watch();

  // Puts it among those that the next round is sure to test.
  void hurry();

  Signal::Wait completion() {
    watch();
    return Signal::Wait(completed_, done());
  }

  // As of the last round.
  [[nodiscard]] bool done() const { return !is_active_; }
  [[nodiscard]] const MPI_Status& status() const { return status_; }
  [[nodiscard]] int error() const { return error_; }

  void cancel();

  // Cancels it and does not wait for the result.
  void abandon();

  // Needs no Lock.
  static std::size_t in_flight() { return in_flight_.load(std::memory_order_relaxed); }

 private:
  friend class Sample;
  struct Trial;

  void finish(const MPI_Status& status, int error);

  static inline std::atomic<std::size_t> in_flight_ = 0;

  const void* group_;
  MPI_Request request_ = MPI_REQUEST_NULL;
  bool is_active_ = false;
  Trial* trial_ = nullptr;  // While some thread is testing it, and has the request.
  MPI_Status status_{};
  int error_ = MPI_SUCCESS;
  Signal completed_;
};

struct Pending::Trial {
  Pending* owner;  // Null once that has abandoned it.
  const void* group;
  bool is_to_be_cancelled;
  bool is_complete;
  int error;
};

// The requests that one round tests: the oldest and the newest, which are the likeliest to be
// next, and a stretch that moves through the rest. Any test can run the program's ops and error
// handlers, so test() is for use without the Lock, and the others under it.
class Sample : Immovable {
 public:
  static constexpr int kMost = 64;

  Sample();
  ~Sample() { assert(size_ == 0); }

  void test();

  // The same with calls that make no progress, which are all that MPICH's hook may make.
  void test_if(bool (*is_complete)(MPI_Request));

  // Hands the results to their owners.
  void settle();

 private:
  void add(Pending& pending);
  void test_alone(int index);
  bool test_together(int first, int last);

  int size_ = 0;
  int stretch_ = kMost;  // Where it starts.
  std::array<Pending::Trial, kMost> trials_;
  std::array<MPI_Request, kMost> requests_;
  std::array<MPI_Status, kMost> statuses_;
};

}  // namespace sluice
