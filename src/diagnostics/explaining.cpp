#include "diagnostics/explaining.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>

#include "base/chained_handler.hpp"
#include "base/files.hpp"
#include "base/link.hpp"
#include "base/text.hpp"
#include "base/thread.hpp"
#include "diagnostics/report.hpp"
#include "explain/module.hpp"
#include "gpu/driver.hpp"
#include "gpu/policy.hpp"
#include "log/python.hpp"
#include "log/say.hpp"
#include "settings/limits.hpp"

namespace sluice {
namespace {

const explain_module::Module* explainer = nullptr;

constinit ChainedHandler device_fault_handler;
std::atomic<bool> wants_device_fault_handler = false;
std::atomic<bool> has_met_device_fault = false;
explain_module::Fault device_fault;

// A report has to be written even if the job is ended.
bool wants_handlers() { return settings().explain_crashes || !settings().report.empty(); }

void load_module() {
  const std::string path = folder_of(file_holding(&explainer)) + "/explain.so";
  void* const library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return warn_once("module", text("crashes and hangs will not be explained: ", dlerror(),
                                    ". Install Sluice again."));
  }
  const explain_module::Services services{own_record,
                                          gpu::api_at,
                                          [] { return only_checks.load(); },
                                          is_tallying,
                                          tally_so_far,
                                          deliver_partial_report,
                                          deliver_partial_report};
  explainer = reinterpret_cast<decltype(&sluice_open_module)>(dlsym(library, "sluice_open_module"))(
      &services);
}

// On a thread of its own, since the handler's stack may be small.
void explain_device_fault() {
  if (explainer == nullptr) load_module();
  if (explainer != nullptr) explainer->tell_of_fault(device_fault);
}

// Device memory is mapped with no access. Code that touches it is not inside malloc or the loader,
// and cannot go on, so this may do more than a handler usually can.
void on_segfault(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  const Count address = address_of(info->si_addr);
  if (info->si_code == SEGV_ACCERR && getpid() == own_record->process_id && gpu::api_at(address) &&
      !has_met_device_fault.exchange(true)) {
    device_fault = {{static_cast<ucontext_t*>(context), true, python::thread_state()},
                    address,
                    false,
                    sluice_thread.own != nullptr ? *sluice_thread.own : ThreadRecord{}};
    const timespec deadline{time(nullptr) + 10, 0};
    if (const auto thread = start_thread("sluice-explain", explain_device_fault)) {
      pthread_timedjoin_np(*thread, nullptr, &deadline);
    }
  }
  errno = saved_errno;
  device_fault_handler.pass_on(info, context);
  // A fault recurs on return; a signal that was sent has to be sent again.
  if (info->si_code <= 0 && !device_fault_handler.has_next()) raise(signal);
}

void install_device_fault_handler() {
  if (!wants_device_fault_handler.exchange(false)) return;
  python::interpreter();
  device_fault_handler.install(SIGSEGV, on_segfault);
}

}  // namespace

void load_module_if_asked() {
  const bool has_watchdog = settings().watchdog.count() > 0;
  if (has_watchdog || wants_handlers()) load_module();
  if (has_watchdog && explainer != nullptr) explainer->start_watchdog();
}

void start_explaining() {
  if (wants_handlers() && explainer != nullptr) return explainer->install_handlers();
  wants_device_fault_handler = !configuration().given.contains("SLUICE_EXPLAIN_CRASHES");
  if (gpu::any_runtime_is_loaded() || gpu::outlook().expects_to_stage)
    install_device_fault_handler();
}

void watch_for_device_faults() {
  if (wants_device_fault_handler && gpu::any_runtime_is_loaded()) install_device_fault_handler();
}

void stop_explaining() {
  wants_device_fault_handler = false;
  device_fault_handler.remove();
  if (explainer != nullptr) explainer->stop();
}

}  // namespace sluice
