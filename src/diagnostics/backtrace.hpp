#pragma once

#include <string>

namespace sluice {

// A line for each caller of Sluice on this thread, with demangled names.
std::string backtrace();

}  // namespace sluice
