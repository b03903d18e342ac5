// settings.so. The front loads it for a moment, because it has no C++ library to read files with.
#include <cerrno>

#include "base/link.hpp"
#include "settings/settings.hpp"

sluice::FrontSettings sluice_front_settings() {
  const sluice::Settings& settings = sluice::settings();
  const bool is_disabled = leaves_alone(settings, program_invocation_name);
  return {is_disabled, settings.python_hook && !is_disabled};
}
