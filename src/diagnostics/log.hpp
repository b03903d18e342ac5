// The engine tells here what it does to each call: for SLUICE_LOG, the report and the watchdog.
#pragma once

#include <string_view>

#include "diagnostics/tally.hpp"

namespace sluice {

void log_split(std::string_view call, Count bytes, Count limit);
void log_staged(std::string_view call, Count bytes);

// These do nothing, and find no call site, between stop_tally() and start_tally().
void tally(std::string_view call, const Totals& totals);
void start_tally();
Tally stop_tally();

}  // namespace sluice
