#include "diagnostics/crash.hpp"

#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/text.hpp"
#include "base/thread.hpp"
#include "diagnostics/fault.hpp"
#include "diagnostics/handoff.hpp"
#include "log/python.hpp"
#include "log/say.hpp"
#include "settings/settings.hpp"

namespace sluice {
namespace {

constexpr std::chrono::seconds kExplainerPatience(5);

struct Inquiry {
  Fault fault;

  // Whether the handler behind Sluice's may cure the fault, as a collector does that has write-
  // protected its heap. The explanation then waits until that handler has failed.
  bool may_be_cured = false;
};

// All that the handler needs, made before it is installed.
struct Explainer {
  Handoff inquiries;
  struct sigaction next {};
  pid_t process = 0;
  pthread_t thread{};
  std::string last_resort;
  std::atomic<bool> has_spoken = false;
  std::atomic<bool> has_met_fault = false;
  std::atomic<const void*> postponed = nullptr;  // The inquiry whose explanation is waiting.
};

Explainer* explainer = nullptr;

void change_segv_mask(int how) {
  sigset_t set{};
  sigemptyset(&set);
  sigaddset(&set, SIGSEGV);
  pthread_sigmask(how, &set, nullptr);
}

void answer(void* parcel) {
  // The handler may give up and leave, and its inquiry with it.
  const Inquiry asked = *static_cast<const Inquiry*>(parcel);
  const FaultExplanation explanation = explain_fault(asked.fault);
  if (explanation.lines.empty() || explainer->has_spoken) return;
  if (asked.may_be_cured && !explanation.is_at_device) {
    explainer->postponed = parcel;
  } else {
    explainer->has_spoken = true;
    say(explanation.lines);
  }
}

void answer_inquiries() {
  // A wrecked stack or heap can fault this thread too, which must not pre-empt the MPI's handler.
  change_segv_mask(SIG_UNBLOCK);
  while (!explainer->has_spoken) explainer->inquiries.take(std::chrono::hours(24), answer);
}

// From here to on_fault(), everything is async-signal-safe.

void on_fault(int signal, siginfo_t* info, void* context);

bool is_function(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

bool is_on_top() {
  struct sigaction current {};
  sigaction(SIGSEGV, nullptr, &current);
  return current.sa_sigaction == on_fault;
}

// A handler that gives up puts back the default, and may raise the signal again.
bool is_dying() {
  sigset_t pending{};
  sigpending(&pending);
  return sigismember(&pending, SIGSEGV) == 1 || !is_on_top();
}

// Returns whether there may be more to say if the fault turns out to be fatal.
bool inquire(Inquiry& inquiry) {
  if (explainer->has_spoken) return false;
  if (!explainer->inquiries.offer(&inquiry, kExplainerPatience)) return true;
  const void* own = &inquiry;
  return explainer->postponed.compare_exchange_strong(own, nullptr);
}

void have_last_word(Inquiry& inquiry) {
  inquiry.may_be_cured = false;
  if (!inquire(inquiry) || explainer->has_spoken.exchange(true)) return;
  const std::string& line = explainer->last_resort;
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

void pass_signal_on(int signal, siginfo_t* info, void* context) {
  const struct sigaction& next = explainer->next;
  if (!is_function(next)) {
    // A fault recurs on return; a signal that was sent has to be sent again.
    sigaction(signal, &next, nullptr);
    if (info->si_code <= 0) raise(signal);
  } else if ((next.sa_flags & SA_SIGINFO) != 0) {
    next.sa_sigaction(signal, info, context);
  } else {
    next.sa_handler(signal);
  }
}

void on_fault(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  if (pthread_equal(pthread_self(), explainer->thread) != 0) {
    explainer->inquiries.give_up();
    while (true) pause();
  }
  const bool is_raised = info->si_code <= 0;
  Inquiry inquiry{{{static_cast<ucontext_t*>(context), true, python::thread_state()},
                   address_of(info->si_addr),
                   is_raised,
                   *sluice_thread_notes()},
                  info->si_code == SEGV_ACCERR && is_function(explainer->next)};
  // A child of fork() has no thread to ask, and a signal from outside is no fault.
  const auto is_ours = [&] {
    return getpid() == explainer->process && (!is_raised || info->si_pid == getpid());
  };
  // A process that has outlived one fault handles them itself, perhaps by the million. Those cost
  // it one system call more, and are looked at only if its handler gives up.
  if (!is_raised && is_function(explainer->next) && explainer->has_met_fault.exchange(true)) {
    pass_signal_on(signal, info, context);
    if (!is_on_top() && is_ours()) have_last_word(inquiry);
    return;
  }
  const bool may_explain_later = is_ours() && inquire(inquiry);
  if (may_explain_later) change_segv_mask(SIG_BLOCK);
  errno = saved_errno;
  pass_signal_on(signal, info, context);
  if (may_explain_later && is_dying()) have_last_word(inquiry);
}

void install_handler() {
  python::interpreter();
  explainer = new Explainer;
  explainer->process = getpid();
  explainer->last_resort =
      text("sluice: ", with_origin("segmentation fault. It cannot be explained, because "
                                   "the process's memory or locks are in disorder.\n"));
  const auto thread = start_thread("sluice-crash", answer_inquiries);
  if (!thread) return;  // The job loses nothing but the explanation.
  explainer->thread = *thread;
  pthread_detach(*thread);

  // The next handler gets the stack and the mask that it asked for.
  sigaction(SIGSEGV, nullptr, &explainer->next);
  struct sigaction action = explainer->next;
  action.sa_sigaction = on_fault;
  action.sa_flags =
      is_function(explainer->next) ? action.sa_flags | SA_SIGINFO : SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, nullptr);
}

}  // namespace

void start_crash_explainer() {
  if (settings().explain_crashes) install_handler();
}

void stop_crash_explainer() {
  if (is_on_top()) sigaction(SIGSEGV, &explainer->next, nullptr);
}

}  // namespace sluice
