// The names of functions, read from a program's file by a process that has not loaded it.
#pragma once

#include <string>

#include "base/count.hpp"

namespace sluice {

std::string demangled(const std::string& symbol);

// Empty if the file has no name for that place.
std::string function_at(const std::string& file, Count offset);

// For reading. Negative for a pipe or a device, which a damaged record could name.
int open_regular_file(const std::string& path);

}  // namespace sluice
