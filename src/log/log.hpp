// The engine tells here what it does to each call: for SLUICE_LOG, the report and the watchdog.
#pragma once

#include <string_view>

#include "log/tally.hpp"

namespace sluice {

void log_split(std::string_view call, Count bytes, Count limit);
void log_staged(std::string_view call, Count bytes);

// Adds to the report. It does nothing, and looks for no call site, until start_tally().
void tally(std::string_view call, const Totals& totals);
void start_tally();
bool is_tallying();
Tally tally_so_far();
void stop_tally();

// The size of any call, which is quick unless it is its site's largest.
void tally_size(const char* call, Count bytes, const void* return_address);

}  // namespace sluice
