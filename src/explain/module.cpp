#include "explain/module.hpp"

#include "explain/ending.hpp"
#include "explain/fault.hpp"
#include "explain/segfault.hpp"
#include "explain/watchdog.hpp"
#include "explain/worker.hpp"
#include "log/say.hpp"

namespace sluice::explain_module {
namespace {

void install_handlers() {
  if (!worker::start()) return;
  watch_for_faults();
  watch_for_ending();
}

void stop() {
  stop_watchdog();
  stop_watching_for_faults();
  stop_watching_for_ending();
  worker::stop();
}

void tell_of_fault(const Fault& fault) {
  say(explain_fault(fault).lines);
  note_explanation();
}

constexpr Module kModule{start_watchdog, install_handlers, stop, tell_of_fault};

}  // namespace
}  // namespace sluice::explain_module

const sluice::explain_module::Module* sluice_open_module(
    const sluice::explain_module::Services* services) {
  sluice::explain_module::services = *services;
  sluice::own_record = services->record;
  sluice::settle_log_file();
  return &sluice::explain_module::kModule;
}
