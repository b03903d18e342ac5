#include "explain/segfault.hpp"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>

#include "base/chained_handler.hpp"
#include "base/text.hpp"
#include "explain/fault.hpp"
#include "explain/threads.hpp"
#include "explain/worker.hpp"
#include "log/python.hpp"
#include "log/say.hpp"
#include "settings/settings.hpp"

namespace sluice::explain_module {
namespace {

struct Inquiry {
  Fault fault;

  // Whether the handler behind Sluice's may cure the fault, as a collector does that has write-
  // protected its heap. The explanation then waits until that handler has failed.
  bool may_be_cured = false;
};

// All that the handler needs, made before it is installed.
struct FaultWatch {
  ChainedHandler handler;
  std::string last_resort;
  std::atomic<bool> has_spoken = false;
  std::atomic<bool> has_met_fault = false;
  std::atomic<const void*> postponed = nullptr;  // The inquiry whose explanation is waiting.
};

FaultWatch* faults = nullptr;

void report_fault(void* /*nothing*/) { services.report_own_calls("SIGSEGV"); }

void answer(void* parcel) {
  // The handler may give up and leave, and its inquiry with it.
  const Inquiry asked = *static_cast<const Inquiry*>(parcel);
  const FaultExplanation explanation = explain_fault(asked.fault);
  const bool is_wanted = settings().explain_crashes || explanation.is_at_device;
  if (!is_wanted || explanation.lines.empty() || faults->has_spoken) return;
  if (asked.may_be_cured && !explanation.is_at_device) {
    faults->postponed = parcel;
  } else {
    faults->has_spoken = true;
    say(explanation.lines);
    note_explanation();
    report_fault(nullptr);
  }
}

// From here to on_fault(), everything is async-signal-safe.

void block_faults() {
  sigset_t set{};
  sigemptyset(&set);
  sigaddset(&set, SIGSEGV);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

// Returns whether there may be more to say if the fault turns out to be fatal.
bool inquire(Inquiry& inquiry) {
  if (faults->has_spoken) return false;
  if (!worker::hand_over(answer, &inquiry)) return true;
  const void* own = &inquiry;
  return faults->postponed.compare_exchange_strong(own, nullptr);
}

void have_last_word(Inquiry& inquiry) {
  inquiry.may_be_cured = false;
  if (!inquire(inquiry) || !settings().explain_crashes || faults->has_spoken.exchange(true)) return;
  const std::string& line = faults->last_resort;
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

void on_fault(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  worker::halt_if_own_thread();
  const ChainedHandler& handler = faults->handler;
  const bool is_raised = info->si_code <= 0;
  Inquiry inquiry{{{static_cast<ucontext_t*>(context), true, python::thread_state()},
                   address_of(info->si_addr),
                   is_raised,
                   own_calls()},
                  info->si_code == SEGV_ACCERR && handler.has_next()};
  // A signal from outside is no fault.
  const auto is_ours = [&] {
    return worker::is_running() && (!is_raised || info->si_pid == getpid());
  };
  // A process that has outlived one fault handles them itself, perhaps by the million. Those cost
  // it one system call more, and are looked at only if its handler gives up.
  if (!is_raised && handler.has_next() && faults->has_met_fault.exchange(true)) {
    handler.pass_on(info, context);
    if (!handler.is_on_top() && is_ours()) have_last_word(inquiry);
    return;
  }
  const bool may_explain_later = is_ours() && inquire(inquiry);
  const bool may_report_later = is_ours() && services.is_tallying();
  if (may_explain_later || may_report_later) block_faults();
  errno = saved_errno;
  handler.pass_on(info, context);
  // A fault recurs on return; a signal that was sent has to be sent again.
  if (is_raised && !handler.has_next()) raise(signal);
  // A handler that gives up puts back the default, and may raise the signal again.
  if (handler.is_on_top() && !handler.is_pending()) return;
  if (may_explain_later) have_last_word(inquiry);
  if (may_report_later) worker::hand_over(report_fault, nullptr);
}

}  // namespace

void watch_for_faults() {
  faults = new FaultWatch;
  faults->last_resort =
      text("sluice: ", with_origin("segmentation fault. It cannot be explained, because "
                                   "the process's memory or locks are in disorder.\n"));
  faults->handler.install(SIGSEGV, on_fault);
}

void stop_watching_for_faults() {
  if (faults != nullptr) faults->handler.remove();
}

}  // namespace sluice::explain_module
