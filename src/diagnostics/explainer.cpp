#include "diagnostics/explainer.hpp"

#include <unistd.h>

#include "base/archive.hpp"
#include "base/lifetime.hpp"
#include "base/thread.hpp"
#include "diagnostics/handoff.hpp"
#include "diagnostics/watchdog.hpp"
#include "hang/doorbell.hpp"
#include "log/python.hpp"

namespace sluice::explainer {
namespace {

constexpr std::chrono::seconds kPatience(5);
constexpr char kErrand = '!';

struct Errand {
  void (*deal)(void*);
  void* parcel;
};

struct State {
  hang::Doorbell doorbell;
  Handoff errands;
  pthread_t thread{};
  std::atomic<pid_t> process = 0;
};

void run_errand(void* errand) {
  const auto [deal, parcel] = *static_cast<Errand*>(errand);
  deal(parcel);
}

void serve() {
  // A wrecked stack or heap can fault this thread too, which must not pre-empt the MPI's handler.
  sigset_t faults{};
  sigemptyset(&faults);
  sigaddset(&faults, SIGSEGV);
  pthread_sigmask(SIG_UNBLOCK, &faults, nullptr);
  auto& state = immortal<State>();
  while (const char reason = state.doorbell.await()) {
    if (reason == kErrand) state.errands.take(kPatience, run_errand);
    if (reason == hang::Doorbell::kQuestion) state.doorbell.answer(packed(own_standing()));
  }
}

}  // namespace

bool start() {
  python::interpreter();
  auto& state = immortal<State>();
  if (!state.doorbell.works()) return false;
  const auto thread = start_thread(state.doorbell.thread_name().c_str(), serve);
  if (!thread) return false;
  state.thread = *thread;
  state.process = getpid();
  pthread_detach(*thread);
  return true;
}

bool is_in_this_process() { return getpid() == immortal<State>().process; }

void halt_if_own_thread() {
  if (pthread_equal(pthread_self(), immortal<State>().thread) == 0) return;
  immortal<State>().errands.give_up();
  while (true) pause();
}

bool hand_over(void (*deal)(void*), void* parcel) {
  Errand errand{deal, parcel};
  immortal<State>().doorbell.ring(kErrand);
  return immortal<State>().errands.offer(&errand, kPatience);
}

void ChainedHandler::install(int signal, Function function) {
  signal_ = signal;
  function_ = function;
  sigaction(signal, nullptr, &next_);
  // A child would lose that at exec. And a fault cannot be ignored.
  if (next_.sa_handler == SIG_IGN && signal != SIGSEGV) return;
  // The next handler gets the stack and the mask that it asked for.
  struct sigaction action = next_;
  action.sa_sigaction = function;
  action.sa_flags = has_next() ? action.sa_flags | SA_SIGINFO : SA_SIGINFO | SA_ONSTACK;
  sigaction(signal, &action, nullptr);
}

void ChainedHandler::remove() const {
  if (is_on_top()) sigaction(signal_, &next_, nullptr);
}

bool ChainedHandler::is_on_top() const {
  struct sigaction current {};
  return sigaction(signal_, nullptr, &current) == 0 && current.sa_sigaction == function_;
}

bool ChainedHandler::has_next() const {
  return next_.sa_handler != SIG_DFL && next_.sa_handler != SIG_IGN;
}

bool ChainedHandler::is_pending() const {
  sigset_t pending{};
  sigpending(&pending);
  return sigismember(&pending, signal_) == 1;
}

void ChainedHandler::pass_on(siginfo_t* info, void* context) const {
  if (!has_next()) {
    sigaction(signal_, &next_, nullptr);
  } else if ((next_.sa_flags & SA_SIGINFO) != 0) {
    next_.sa_sigaction(signal_, info, context);
  } else {
    next_.sa_handler(signal_);
  }
}

}  // namespace sluice::explainer
