#pragma once

#include <functional>
#include <map>
#include <string>

#include "settings_table.hpp"

namespace sluice {

// Sluice's own notices must fit under any limit.
inline constexpr Size kSmallestSize = 256;

struct Configuration {
  struct Given {
    std::string spelling;
    std::string origin;  // "the environment", or "FILE:LINE".
  };

  Settings settings;                                // A bad value leaves the one below it.
  std::map<std::string, Given, std::less<>> given;  // By variable. None for a default.
  std::string errors;                               // A line for each thing that stops the job.
  std::string warnings;
};

// Lowest first: the defaults, the site's file, the user's, and the environment. That is a
// null-terminated array of NAME=value, where an empty value counts as unset.
Configuration read_configuration(const char* const* environment, const std::string& site_file = "");

// PREFIX/etc/sluice.conf, for a libsluice.so in this folder.
std::string site_file_for(const std::string& library_folder);

// Empty if the environment has no place for it.
std::string user_file_in(const char* const* environment);

// This process's, read on first use.
const Configuration& configuration();

inline const Settings& settings() { return configuration().settings; }

// Whether SLUICE_DISABLE or SLUICE_EXCLUDE has Sluice stay out of this program.
bool leaves_alone(const Settings& settings, const std::string& program);

}  // namespace sluice
