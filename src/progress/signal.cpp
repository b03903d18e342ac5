#include "progress/signal.hpp"

#include "progress/lock.hpp"

namespace sluice {
namespace {

struct Suspensions {
  List<Suspension> ready;
  List<Polled> polled;
  List<UnlockedWork> unlocked;
};

Suspensions& suspensions() { return immortal<Suspensions>(); }

}  // namespace

void Suspension::make_ready() {
  assert(Lock::is_held());
  suspensions().ready.push_back(*this);
}

bool Suspension::resume_ready() {
  List<Suspension>& ready = suspensions().ready;
  const bool has_any = !ready.empty();
  while (Suspension* const next = ready.front()) {
    next->unlink();
    next->task_.resume();
  }
  return has_any;
}

void Polled::await_suspend(std::coroutine_handle<> task) { suspend(task, suspensions().polled); }

void Polled::poll_all() {
  const List<Polled>& polled = suspensions().polled;
  for (Polled* next = polled.front(); next != nullptr;) {
    Polled& waiter = *std::exchange(next, polled.after(*next));
    if (waiter.await_ready()) waiter.make_ready();
  }
}

void UnlockedWork::await_suspend(std::coroutine_handle<> task) {
  suspend(task, suspensions().unlocked);
}

UnlockedWork* UnlockedWork::take() {
  UnlockedWork* const oldest = suspensions().unlocked.front();
  if (oldest != nullptr) oldest->unlink();
  return oldest;
}

void UnlockedWork::run() {
  assert(!Lock::is_held());
  try {
    work();
  } catch (...) {
    error_ = std::current_exception();
  }
}

}  // namespace sluice
