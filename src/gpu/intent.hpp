// Whether the program is going to use CUDA. The limit is agreed at Init, when the driver is often
// not loaded yet, and a job that uses no GPU must not get the lower one that staging wants.
#pragma once

namespace sluice::gpu {

bool host_has_driver();
bool host_has_other_gpus();
bool program_intends_cuda();

}  // namespace sluice::gpu
