// How a rank of the probe tells `sluice probe` what happened: in lines that start with "probe: ".
#pragma once

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <string>
#include <string_view>
#include <thread>

namespace sluice::probe {

// Takes a whole line, so that it is safe in a signal handler and no other rank's cuts into it.
inline void tell(std::string_view line) {
  if (write(STDOUT_FILENO, line.data(), line.size()) < 0) _exit(EXIT_FAILURE);
}

[[noreturn]] inline void give_up(std::string_view line) {
  tell(line);
  _exit(EXIT_FAILURE);
}

// Names a crash before any other rank can take it for a hang, and spares the disk a huge core.
inline void report_crashes() {
  for (const int signal : {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL}) {
    std::signal(signal, [](int) { give_up("probe: failed crashes\n"); });
  }
}

// Ends the rank as hung unless it is called again in time. A thread, since a stuck MPI may have
// blocked signals.
inline void allow(std::chrono::steady_clock::duration time) {
  using Clock = std::chrono::steady_clock;
  static std::atomic<Clock::time_point> deadline;
  if (deadline.exchange(Clock::now() + time) != Clock::time_point{}) return;
  std::thread([] {
    while (Clock::now() < deadline.load()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
    }
    give_up("probe: failed hangs\n");
  }).detach();
}

}  // namespace sluice::probe
