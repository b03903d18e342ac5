// The engine tells here what it does to each call: for SLUICE_LOG, the report and the watchdog.
#pragma once

#include <string_view>

#include "log/tally.hpp"

namespace sluice {

void log_split(std::string_view call, Count bytes, Count limit);
void log_staged(std::string_view call, Count bytes);

// Adds to the report. It does nothing, and looks for no call site, until start_tally().
void tally(std::string_view call, Totals totals);
void start_tally();
bool is_tallying();
Tally tally_so_far();
void stop_tally();

// The size and the integers of any call. It is quick unless one of them is its site's largest.
void tally_call(const char* call, Count bytes, const Integers& integers,
                const void* return_address);

}  // namespace sluice
