#include "back.hpp"

#include <cerrno>
#include <cstring>

#include "base/link.hpp"
#include "diagnostics/watchdog.hpp"
#include "settings/settings.hpp"

sluice::Wishes sluice_wishes() {
  const sluice::Settings& settings = sluice::settings();
  const bool is_left_alone = leaves_alone(settings, program_invocation_name);
  return {is_left_alone, settings.python_hook && !is_left_alone,
          settings.watchdog.count() > 0 && !is_left_alone};
}

const char* sluice_bind() {
  for (const sluice::Import& wanted : sluice::imports()) {
    void* function = sluice_mpi_function(wanted.name);
    if (function == nullptr && wanted.required) return wanted.name;
    std::memcpy(wanted.pointer, &function, sizeof function);
  }
  return nullptr;
}

void* sluice_entry(const char* name) {
  for (const sluice::Export& offered : sluice::exports()) {
    if (std::strcmp(offered.name, name) == 0) return offered.entry;
  }
  return nullptr;
}

int sluice_watch(const sluice::CallRecord& call, void* entry) {
  return sluice::watch_call(call, entry);
}
