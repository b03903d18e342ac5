// As much of libfabric and libibverbs as Sluice reads, so that it builds without either. Both only
// ever add members at the end of a struct. tests/unit compares these with the real headers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace sluice::ofi {

inline constexpr std::uint64_t kTagged = 1 << 3;

struct EndpointAttributes {
  int type;
  std::uint32_t protocol;
  std::uint32_t protocol_version;
  std::size_t max_msg_size;
};

struct FabricAttributes {
  void* fabric;
  const char* name;
  const char* prov_name;
};

struct Info {
  Info* next;
  std::uint64_t caps;
  std::array<std::uint64_t, 9> unread;
  EndpointAttributes* ep_attr;
  void* domain_attr;
  FabricAttributes* fabric_attr;
};

// A table of `size` bytes, of which Sluice knows the first function.
template <class Function>
struct Ops {
  std::size_t size;
  Function* first;
  std::array<void*, 30> others;
};

struct Fabric {
  using Close = int(Fabric*);
  using OpenDomain = int(Fabric*, Info*, void* domain, void* context);

  std::size_t fclass;
  void* context;
  Ops<Close>* fid_ops;
  Ops<OpenDomain>* ops;
};

using OpenFabric = int(FabricAttributes*, Fabric**, void* context);

}  // namespace sluice::ofi

namespace sluice::verbs {

inline constexpr int kActive = 4;

struct PortAttributes {
  int state;
  std::array<std::uint32_t, 4> unread;
  std::uint32_t max_msg_sz;
  std::array<std::uint64_t, 32> room_for_the_rest;
};

using OpenDevice = void*(void* device);
using CloseDevice = int(void* context);
using QueryPort = int(void* context, std::uint8_t port, PortAttributes*);
using GetDeviceName = const char*(void* device);

}  // namespace sluice::verbs
