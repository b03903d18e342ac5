// The vendors' interfaces to GPU memory, and what messages call them.
#pragma once

#include <array>

namespace sluice::gpu {

enum Api : unsigned { kCuda, kHip, kLevelZero };

inline constexpr std::array kApis{kCuda, kHip, kLevelZero};

template <class Value>
using PerApi = std::array<Value, kApis.size()>;

inline constexpr PerApi<const char*> kApiNames{"CUDA", "HIP", "Level Zero"};
inline constexpr PerApi<const char*> kVendorNames{"NVIDIA", "AMD", "Intel"};

// MPICH has the first query of each, and Open MPI 5 the second.
inline constexpr PerApi<std::array<const char*, 2>> kSupportQueries{
    {{"MPIX_Query_cuda_support", "MPIX_Query_cuda_support"},
     {"MPIX_Query_hip_support", "MPIX_Query_rocm_support"},
     {"MPIX_Query_ze_support", "MPIX_Query_ze_support"}}};

}  // namespace sluice::gpu
