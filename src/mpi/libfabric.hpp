// As much of libfabric as Sluice reads, so that it builds without it. libfabric only ever adds
// members at the end of a struct. tests/unit compares these with the real header.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace sluice::ofi {

inline constexpr std::uint32_t kVersion = 1 << 16 | 5;
inline constexpr std::uint64_t kTagged = 1 << 3;
inline constexpr int kReliableDatagram = 3;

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

using GetInfo = int(std::uint32_t version, const char* node, const char* service,
                    std::uint64_t flags, const Info* hints, Info** found);
using FreeInfo = void(Info*);

}  // namespace sluice::ofi
