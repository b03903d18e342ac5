// A signal handler of Sluice's, in front of the one that was there. All of it is async-signal-safe.
#pragma once

#include <csignal>

namespace sluice {

class ChainedHandler {
 public:
  using Function = void (*)(int, siginfo_t*, void*);

  void install(int signal, Function function) {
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

  void remove() const {
    if (is_on_top()) sigaction(signal_, &next_, nullptr);
  }

  [[nodiscard]] bool is_on_top() const {
    struct sigaction current {};
    return sigaction(signal_, nullptr, &current) == 0 && current.sa_sigaction == function_;
  }

  [[nodiscard]] bool has_next() const {
    return next_.sa_handler != SIG_DFL && next_.sa_handler != SIG_IGN;
  }

  [[nodiscard]] bool is_pending() const {
    sigset_t pending{};
    sigpending(&pending);
    return sigismember(&pending, signal_) == 1;
  }

  // Runs the next handler, or else restores the default action.
  void pass_on(siginfo_t* info, void* context) const {
    if (!has_next()) {
      sigaction(signal_, &next_, nullptr);
    } else if ((next_.sa_flags & SA_SIGINFO) != 0) {
      next_.sa_sigaction(signal_, info, context);
    } else {
      next_.sa_handler(signal_);
    }
  }

 private:
  int signal_ = 0;
  Function function_ = nullptr;
  struct sigaction next_ {};
};

}  // namespace sluice
