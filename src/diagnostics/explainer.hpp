// A thread that sleeps until there is something to explain: a fault, the end of the rank, or a
// question from `sluice where`. It does for a signal handler what is not safe in one.
#pragma once

#include <csignal>

namespace sluice::explainer {

// Returns false if the system refuses. The job then loses nothing but the explanations.
bool start();

// The rest is async-signal-safe.

// False in a child of fork().
bool is_in_this_process();

// If the calling thread is the explainer, which has met a fault itself, this never returns.
void halt_if_own_thread();

// Has it call deal(parcel), which must copy what it needs at once. Returns whether that was done in
// time: the caller may hold a lock that it needs.
bool hand_over(void (*deal)(void*), void* parcel);

// A handler of Sluice's, in front of the one that was there.
class ChainedHandler {
 public:
  using Function = void (*)(int, siginfo_t*, void*);

  void install(int signal, Function function);
  void remove() const;

  [[nodiscard]] bool is_on_top() const;
  [[nodiscard]] bool has_next() const;
  [[nodiscard]] bool is_pending() const;

  // Runs the next handler, or else restores the default action.
  void pass_on(siginfo_t* info, void* context) const;

 private:
  int signal_ = 0;
  Function function_ = nullptr;
  struct sigaction next_ {};
};

}  // namespace sluice::explainer
