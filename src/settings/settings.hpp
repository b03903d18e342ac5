#pragma once

#include <string>

#include "settings_table.hpp"

namespace sluice {

// Sluice's own notices must fit under any limit.
inline constexpr Size kSmallestSize = 256;

struct Configuration {
  Settings settings;     // A bad value leaves its default.
  std::string errors;    // A line for each bad value.
  std::string warnings;  // A line for each unknown name.
};

// Takes a null-terminated array of NAME=value. An empty value counts as unset.
Configuration read_configuration(const char* const* environment);

// This process's, read on first use.
const Configuration& configuration();

inline const Settings& settings() { return configuration().settings; }

}  // namespace sluice
