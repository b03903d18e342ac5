// Notices that the rank is being ended before MPI_Finalize, in time for a last word and a report.
#pragma once

namespace sluice::explain_module {

// Once the worker runs.
void watch_for_ending();
void stop_watching_for_ending();

}  // namespace sluice::explain_module
