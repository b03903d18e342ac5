// Loads explain.so if a setting asks for it. Otherwise a rank gets no thread and no signal handler,
// except one for faults at a device address, where it uses a GPU.
#pragma once

namespace sluice {

// Before the MPI starts, so that the watchdog sees Init too.
void load_module_if_asked();

// Call once, after the MPI has installed its own handlers: some install none where they find one.
void start_explaining();

// The first call after the CUDA driver has been loaded installs the handler.
void watch_for_device_faults();

// Before the MPI takes its handlers away, and perhaps unloads them.
void stop_explaining();

}  // namespace sluice
