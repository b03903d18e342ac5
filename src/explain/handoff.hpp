// Lets a signal handler have an ordinary thread do what is not safe in a handler: unwind, allocate,
// ask a driver. The handler only waits, and not for ever, as it may hold a lock that is needed.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>

namespace sluice::explain_module {

class Handoff {
 public:
  using Patience = std::chrono::milliseconds;

  // Async-signal-safe. Returns whether the parcel was dealt with in time. After one failure, every
  // later offer fails at once.
  bool offer(void* parcel, Patience patience);

  // Waits for a parcel and passes it to `deal`. Returns false if none comes in time.
  bool take(Patience patience, const std::function<void(void*)>& deal);

  // Async-signal-safe. For a taker that cannot go on.
  void give_up();
  [[nodiscard]] bool is_given_up() const { return state_ == kBroken; }

 private:
  enum State : int { kIdle, kClaimed, kOffered, kDealtWith, kBroken };

  bool advance(State from, State to);
  bool await(State wanted, Patience patience);

  std::atomic<int> state_ = kIdle;
  void* parcel_ = nullptr;
};

}  // namespace sluice::explain_module
