// Built in place of cuda.cpp when there are no CUDA headers.
#include "gpu/runtime.hpp"

namespace sluice::gpu {

const bool kServesCuda = false;

std::unique_ptr<Runtime> bind_cuda() { return nullptr; }

}  // namespace sluice::gpu
