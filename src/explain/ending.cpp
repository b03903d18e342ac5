#include "explain/ending.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>

#include "base/chained_handler.hpp"
#include "base/link.hpp"
#include "explain/last_word.hpp"
#include "explain/threads.hpp"
#include "explain/worker.hpp"
#include "log/python.hpp"
#include "settings/settings.hpp"

namespace sluice::explain_module {
namespace {

struct FatalSignal {
  int number;
  const char* name;
  ChainedHandler handler{};
};

// The first two may earn a last word. The others are caught only for a report that was asked for.
constinit std::array<FatalSignal, 7> fatal_signals{{{SIGTERM, "SIGTERM"},
                                                    {SIGABRT, "SIGABRT"},
                                                    {SIGINT, "SIGINT"},
                                                    {SIGHUP, "SIGHUP"},
                                                    {SIGXCPU, "SIGXCPU"},
                                                    {SIGBUS, "SIGBUS"},
                                                    {SIGFPE, "SIGFPE"}}};

std::atomic<bool> is_watching_for_ending = false;

// While the program's own handler runs, which may end the rank in any way.
std::atomic<const FatalSignal*> signal_in_hand = nullptr;

// Everything here is async-signal-safe.

void end_by(Ending::Kind kind, const char* name) {
  if (!is_watching_for_ending || !worker::is_running() || !is_watching_for_ending.exchange(false)) {
    return;
  }
  const int saved_errno = errno;
  ucontext_t context{};
  getcontext(&context);
  Ending ending{kind, name, {&context, false, python::thread_state()}, own_calls()};
  worker::hand_over([](void* parcel) { explain_ending(*static_cast<Ending*>(parcel)); }, &ending);
  errno = saved_errno;
}

void end_by(const FatalSignal& signal) {
  end_by(signal.number == SIGTERM   ? Ending::Kind::terminated
         : signal.number == SIGABRT ? Ending::Kind::failure
                                    : Ending::Kind::other,
         signal.name);
}

void on_leaving(Exit exit) {
  if (const FatalSignal* const signal = signal_in_hand) return end_by(*signal);
  end_by(Ending::Kind::failure, exit == Exit::of_job ? "an abort of the job" : "an exit");
}

// After the program's own exit handlers, which may yet call MPI_Finalize.
[[gnu::destructor]] void on_unloading() { on_leaving(Exit::of_process); }

void on_signal(int number, siginfo_t* info, void* context) {
  const FatalSignal& signal = *std::ranges::find(fatal_signals, number, &FatalSignal::number);
  const ChainedHandler& handler = signal.handler;
  if (handler.has_next()) {
    if (number == SIGABRT) end_by(signal);
    signal_in_hand = &signal;
    handler.pass_on(info, context);
    signal_in_hand = nullptr;
    if (handler.is_pending()) end_by(signal);
  } else if (handler.is_on_top()) {  // Else a later handler calls this, and may mean to go on.
    end_by(signal);
    handler.pass_on(info, context);
    raise(number);
  }
}

}  // namespace

void watch_for_ending() {
  is_watching_for_ending = true;
  for (FatalSignal& signal : fatal_signals) {
    if (signal.number == SIGTERM || signal.number == SIGABRT || !settings().report.empty()) {
      signal.handler.install(signal.number, on_signal);
    }
  }
  sluice_watch_exits(on_leaving);
}

void stop_watching_for_ending() {
  is_watching_for_ending = false;
  for (const FatalSignal& signal : fatal_signals) signal.handler.remove();
}

}  // namespace sluice::explain_module
