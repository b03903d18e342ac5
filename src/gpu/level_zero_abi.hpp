// The part of Level Zero's binary interface that Sluice uses.
#pragma once

#include <cstddef>
#include <cstdint>

#include "gpu/entry.hpp"

namespace sluice::gpu::level_zero {

using Number = std::uint32_t;

inline constexpr const char* kSoname = "libze_loader.so.1";
inline constexpr int kNotReady = 1;
inline constexpr Number kSynchronous = 1;
inline constexpr Number kDeviceMemory = 2;
inline constexpr Number kSharedMemory = 3;

struct ContextDescription {
  Number structure = 0xd;
  const void* next = nullptr;
  Number flags = 0;
};

struct QueueDescription {
  Number structure = 0xe;
  const void* next = nullptr;
  Number group = 0;
  Number index = 0;
  Number flags = 0;
  Number mode = 2;  // Asynchronous.
  Number priority = 0;
};

struct EventPoolDescription {
  Number structure = 0x10;
  const void* next = nullptr;
  Number flags = 1;  // Visible to the host.
  Number count = 64;
};

struct EventDescription {
  Number structure = 0x11;
  const void* next = nullptr;
  Number index = 0;
  Number signal_scope = 4;  // The host sees what was written before the signal.
  Number wait_scope = 0;
};

struct DeviceMemoryDescription {
  Number structure = 0x15;
  const void* next = nullptr;
  Number flags = 0;
  Number ordinal = 0;
};

struct AllocationProperties {
  Number structure = 0x17;
  void* next = nullptr;
  Number type = 0;
  std::uint64_t id = 0;
  std::uint64_t page_size = 0;
};

struct CopyRegion {
  Number x = 0;
  Number y = 0;
  Number z = 0;
  Number width = 0;
  Number height = 0;
  Number depth = 0;
};

struct Functions {
  using Size = std::size_t;

  VendorLibrary loader;
  Entry<int(Number*, void**)> get_drivers{loader, "zeDriverGet"};
  Entry<int(void*, const char*, void**)> get_extension{loader,
                                                       "zeDriverGetExtensionFunctionAddress"};
  Entry<int(void*, const ContextDescription*, void**)> create_context{loader, "zeContextCreate"};
  Entry<int(void*, const void*, AllocationProperties*, void**)> properties{
      loader, "zeMemGetAllocProperties"};
  Entry<int(void*, const void*, void**, Size*)> address_range{loader, "zeMemGetAddressRange"};
  Entry<int(void*, void*, const QueueDescription*, void**)> create_list{
      loader, "zeCommandListCreateImmediate"};
  Entry<int(void*, void*, const void*, Size, void*, Number, void**)> copy_row{
      loader, "zeCommandListAppendMemoryCopy"};
  Entry<int(void*, void*, const CopyRegion*, Number, Number, const void*, const CopyRegion*, Number,
            Number, void*, Number, void**)>
      copy_rows{loader, "zeCommandListAppendMemoryCopyRegion"};
  Entry<int(void*, void*, Number, void**)> barrier{loader, "zeCommandListAppendBarrier"};
  Entry<int(void*, const EventPoolDescription*, Number, void**, void**)> create_event_pool{
      loader, "zeEventPoolCreate"};
  Entry<int(void*, const EventDescription*, void**)> create_event{loader, "zeEventCreate"};
  Entry<int(void*)> query_event{loader, "zeEventQueryStatus"};
  Entry<int(void*, std::uint64_t)> await_event{loader, "zeEventHostSynchronize"};
  Entry<int(void*)> reset_event{loader, "zeEventHostReset"};

  // Only newer loaders have this.
  VendorLibrary newer_loader = loader;
  Entry<int(void*)> await_device{newer_loader, "zeDeviceSynchronize"};
};

}  // namespace sluice::gpu::level_zero
