#include "diagnostics/crash.hpp"

#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/text.hpp"
#include "diagnostics/ending.hpp"
#include "diagnostics/explainer.hpp"
#include "diagnostics/fault.hpp"
#include "diagnostics/report.hpp"
#include "log/python.hpp"
#include "log/say.hpp"
#include "settings/settings.hpp"

namespace sluice {
namespace {

struct Inquiry {
  Fault fault;

  // Whether the handler behind Sluice's may cure the fault, as a collector does that has write-
  // protected its heap. The explanation then waits until that handler has failed.
  bool may_be_cured = false;
};

// All that the handler needs, made before it is installed.
struct FaultWatch {
  explainer::ChainedHandler handler;
  std::string last_resort;
  std::atomic<bool> has_spoken = false;
  std::atomic<bool> has_met_fault = false;
  std::atomic<const void*> postponed = nullptr;  // The inquiry whose explanation is waiting.
};

FaultWatch* faults = nullptr;

void report_fault(void* /*nothing*/) { deliver_partial_report("SIGSEGV"); }

void answer(void* parcel) {
  // The handler may give up and leave, and its inquiry with it.
  const Inquiry asked = *static_cast<const Inquiry*>(parcel);
  const FaultExplanation explanation = explain_fault(asked.fault);
  if (explanation.lines.empty() || faults->has_spoken) return;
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
  if (!explainer::hand_over(answer, &inquiry)) return true;
  const void* own = &inquiry;
  return faults->postponed.compare_exchange_strong(own, nullptr);
}

void have_last_word(Inquiry& inquiry) {
  inquiry.may_be_cured = false;
  if (!inquire(inquiry) || faults->has_spoken.exchange(true)) return;
  const std::string& line = faults->last_resort;
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
}

void on_fault(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  explainer::halt_if_own_thread();
  const explainer::ChainedHandler& handler = faults->handler;
  const bool is_raised = info->si_code <= 0;
  Inquiry inquiry{{{static_cast<ucontext_t*>(context), true, python::thread_state()},
                   address_of(info->si_addr),
                   is_raised,
                   *sluice_thread_notes()},
                  info->si_code == SEGV_ACCERR && handler.has_next()};
  // A signal from outside is no fault.
  const auto is_ours = [&] {
    return explainer::is_in_this_process() && (!is_raised || info->si_pid == getpid());
  };
  // A process that has outlived one fault handles them itself, perhaps by the million. Those cost
  // it one system call more, and are looked at only if its handler gives up.
  if (!is_raised && handler.has_next() && faults->has_met_fault.exchange(true)) {
    handler.pass_on(info, context);
    if (!handler.is_on_top() && is_ours()) have_last_word(inquiry);
    return;
  }
  const bool may_explain_later = is_ours() && inquire(inquiry);
  const bool may_report_later = is_ours() && is_tallying();
  if (may_explain_later || may_report_later) block_faults();
  errno = saved_errno;
  handler.pass_on(info, context);
  // A fault recurs on return; a signal that was sent has to be sent again.
  if (is_raised && !handler.has_next()) raise(signal);
  // A handler that gives up puts back the default, and may raise the signal again.
  if (handler.is_on_top() && !handler.is_pending()) return;
  if (may_explain_later) have_last_word(inquiry);
  if (may_report_later) explainer::hand_over(report_fault, nullptr);
}

}  // namespace

void start_explaining() {
  if (!settings().explain_crashes || !explainer::start()) return;
  faults = new FaultWatch;
  faults->last_resort =
      text("sluice: ", with_origin("segmentation fault. It cannot be explained, because "
                                   "the process's memory or locks are in disorder.\n"));
  faults->handler.install(SIGSEGV, on_fault);
  watch_for_ending();
}

void stop_explaining() {
  if (faults == nullptr) return;
  faults->handler.remove();
  stop_watching_for_ending();
}

}  // namespace sluice
