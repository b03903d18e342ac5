// explain.so holds what has to run inside a rank: signal handlers, the watchdog, and the reading
// of a stopped thread's stack. It knows no MPI type, and is loaded only when a setting asks for it.
#pragma once

#include <optional>
#include <string>

#include "base/record.hpp"
#include "gpu/api.hpp"
#include "log/backtrace.hpp"
#include "log/tally.hpp"

namespace sluice::explain_module {

// What the back end does for the module.
struct Services {
  RankRecord* record;
  std::optional<gpu::Api> (*gpu_api_at)(Count address);
  bool (*only_checks)();
  bool (*is_tallying)();
  Tally (*tally_so_far)();
  void (*report_own_calls)(const char* cause);
  void (*report_job)(const char* cause, const Tally& tally, const std::string& ranks);
};

struct Fault {
  StoppedThread thread;
  Count address = 0;
  bool is_raised = false;  // By a handler that came first, so that the address is not known.
  ThreadRecord calls{};
};

// What the module does for the back end.
struct Module {
  void (*start_watchdog)();

  // After the MPI has installed its own: some install none where they find one.
  void (*install_handlers)();

  // Removes the handlers and ends the threads.
  void (*stop)();

  // For a fault that the back end has caught. Not for use in a signal handler.
  void (*tell_of_fault)(const Fault& fault);
};

// For the module's own code.
inline Services services{};

}  // namespace sluice::explain_module

extern "C" [[gnu::visibility("default")]] const sluice::explain_module::Module* sluice_open_module(
    const sluice::explain_module::Services* services);
