// SLUICE_WATCHDOG. The first rank that has been stuck for that long collects the states of the
// others, and prints one report for all.
#pragma once

namespace sluice::explain_module {

void start_watchdog();
void stop_watchdog();

}  // namespace sluice::explain_module
