#include "explain/handoff.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <ctime>

namespace sluice::explain_module {
namespace {

void wake_all(std::atomic<int>& state) {
  syscall(SYS_futex, &state, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

}  // namespace

bool Handoff::offer(void* parcel, Patience patience) {
  while (!advance(kIdle, kClaimed)) {
    if (!await(kIdle, patience)) return false;
  }
  parcel_ = parcel;
  if (advance(kClaimed, kOffered) && await(kDealtWith, patience)) return advance(kDealtWith, kIdle);
  give_up();
  return false;
}

bool Handoff::take(Patience patience, const std::function<void(void*)>& deal) {
  if (!await(kOffered, patience)) return false;
  deal(parcel_);
  return advance(kOffered, kDealtWith);
}

void Handoff::give_up() {
  state_ = kBroken;
  wake_all(state_);
}

bool Handoff::advance(State from, State to) {
  int expected = from;
  if (!state_.compare_exchange_strong(expected, to)) return false;
  wake_all(state_);
  return true;
}

bool Handoff::await(State wanted, Patience patience) {
  using std::chrono::steady_clock;
  const auto deadline = steady_clock::now() + patience;
  for (int seen = state_; seen != wanted; seen = state_) {
    const std::chrono::nanoseconds left = deadline - steady_clock::now();
    if (seen == kBroken || left.count() <= 0) return false;
    const timespec timeout{left.count() / std::nano::den, left.count() % std::nano::den};
    syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, seen, &timeout, nullptr, 0);
  }
  return true;
}

}  // namespace sluice::explain_module
