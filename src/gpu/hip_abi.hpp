// The part of HIP's and HSA's binary interfaces that Sluice uses. No one release's headers would
// do: the values of the memory types moved in ROCm 6.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gpu/entry.hpp"

namespace sluice::gpu::hip {

inline constexpr int kOldestRelease = 5;
inline constexpr int kNewestRelease = 7;

struct HsaPointerInfo {
  std::uint32_t size = sizeof(HsaPointerInfo);
  int type = 0;
  void* agent_base = nullptr;
  void* host_base = nullptr;
  std::size_t bytes = 0;
  void* user_data = nullptr;
  std::uint64_t owner = 0;
  std::uint32_t flags = 0;
};

inline constexpr int kHsaUnknown = 0;
inline constexpr int kHsaLocked = 2;

struct PointerAttributes {
  int type = 0;
  int device = 0;
  void* device_pointer = nullptr;
  void* host_pointer = nullptr;
  int is_managed = 0;
  unsigned flags = 0;
};

constexpr int device_type_in(int release) { return release == 5 ? 1 : 2; }

inline constexpr int kNotReady = 600;
inline constexpr int kHostToDevice = 1;
inline constexpr int kDeviceToHost = 2;
inline constexpr int kRelaxedCapture = 2;
inline constexpr unsigned kDisableTiming = 2;
inline constexpr unsigned kPortable = 1;
inline constexpr std::intptr_t kPerThreadStream = 2;

struct Functions {
  using Size = std::size_t;

  VendorLibrary hsa;
  VendorLibrary hip;
  Entry<int(const void*, HsaPointerInfo*, void*, void*, void*)> pointer_info{
      hsa, "hsa_amd_pointer_info"};
  Entry<const char*(int)> error_name{hip, "hipGetErrorName"};
  Entry<int()> take_last_error{hip, "hipGetLastError"};
  Entry<int(PointerAttributes*, const void*)> attributes{hip, "hipPointerGetAttributes"};
  Entry<int(void**, Size*, void*)> address_range{hip, "hipMemGetAddressRange"};
  Entry<int(int*)> get_device{hip, "hipGetDevice"};
  Entry<int(int)> set_device{hip, "hipSetDevice"};
  Entry<int()> await_device{hip, "hipDeviceSynchronize"};
  Entry<int(int*)> swap_capture_mode{hip, "hipThreadExchangeStreamCaptureMode"};
  Entry<int(void*, int*)> is_capturing{hip, "hipStreamIsCapturing"};
  Entry<int(void**)> create_stream{hip, "hipStreamCreate"};
  Entry<int(void*)> destroy_stream{hip, "hipStreamDestroy"};
  Entry<int(void*)> await_stream{hip, "hipStreamSynchronize"};
  Entry<int(void**, unsigned)> create_event{hip, "hipEventCreateWithFlags"};
  Entry<int(void*)> destroy_event{hip, "hipEventDestroy"};
  Entry<int(void*, void*)> record_event{hip, "hipEventRecord"};
  Entry<int(void*)> query_event{hip, "hipEventQuery"};
  Entry<int(void*)> await_event{hip, "hipEventSynchronize"};
  Entry<int(void*, const void*, Size, int, void*)> copy_row{hip, "hipMemcpyAsync"};
  Entry<int(void*, Size, const void*, Size, Size, Size, int, void*)> copy_rows{hip,
                                                                               "hipMemcpy2DAsync"};
  Entry<int(void*, Size, unsigned)> register_memory{hip, "hipHostRegister"};
};

}  // namespace sluice::gpu::hip
