// Explains a segmentation fault inside an MPI call or at a device address. The signal handler only
// hands the fault to the worker, and passes the signal on.
#pragma once

namespace sluice::explain_module {

// Once the worker runs.
void watch_for_faults();
void stop_watching_for_faults();

}  // namespace sluice::explain_module
