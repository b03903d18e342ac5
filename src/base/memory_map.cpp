#include "base/memory_map.hpp"

#include <unistd.h>

#include <array>
#include <cinttypes>
#include <cstdio>
#include <memory>

namespace sluice {
namespace {

// What glibc keeps before a block that has its own mapping.
struct ChunkHeader {
  static constexpr Count kSize = 2 * sizeof(Count);
  static constexpr Count kMappedFlag = 2;

  __attribute__((no_sanitize("address"))) explicit ChunkHeader(Count address)
      : lead(static_cast<const volatile Count*>(pointer_to(address))[0]),
        length(static_cast<const volatile Count*>(pointer_to(address))[1] ^ kMappedFlag) {}

  Count lead;    // From the start of the mapping to here. Only alignment makes it more than 0.
  Count length;  // From here to the end of the mapping.
};

}  // namespace

MemoryMap::MemoryMap(Access access) {
  const std::unique_ptr<FILE, int (*)(FILE*)> maps(std::fopen("/proc/self/maps", "re"),
                                                   std::fclose);
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  std::array<char, 5> rights{};
  // NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers.
  while (maps && std::fscanf(maps.get(), "%" SCNx64 "-%" SCNx64 " %4s%*[^\n]", &first, &last,
                             rights.data()) == 3) {
    if (access == Access::write ? rights[1] != 'w' : rights[0] != 'r') continue;
    const Span span{static_cast<Count>(first), static_cast<Count>(last)};
    if (!spans_.empty() && spans_.back().last == span.first) {
      spans_.back().last = span.last;
    } else if (span.first >= 0) {
      spans_.push_back(span);
    }
  }
}

Count MemoryMap::end_from(Count address) const {
  const auto span = std::ranges::upper_bound(spans_, address, {}, &Span::last);
  return span != spans_.end() && span->first <= address ? span->last : address;
}

// The kernel merges neighbouring mappings, so they overstate a buffer that lies beside another.
std::optional<Span> MemoryMap::heap_block_at(Count address) const {
  constexpr Count kLongestPrefix = 128;  // Such as that of a Python object.
  constexpr Count kLeastMapped = 128 * kKiB;
  const Count page = sysconf(_SC_PAGESIZE);
  const Count nearest = address - address % ChunkHeader::kSize - ChunkHeader::kSize;
  for (Count at = nearest; at >= address - kLongestPrefix; at -= ChunkHeader::kSize) {
    if (!holds({at, address})) break;
    const ChunkHeader header(at);
    if (header.length < kLeastMapped || header.lead < 0 || header.lead > at) continue;
    const Span block{at - header.lead, sum_or_huge(at, header.length)};
    if (block.first % page != 0 || block.last % page != 0 || !holds(block)) continue;
    const ChunkHeader outer(block.first);
    if (outer.lead == 0 && outer.length == block.last - block.first) return block;
  }
  return std::nullopt;
}

Count furthest_end(Count address, Access access) {
  const MemoryMap memory(access);
  const auto block = memory.heap_block_at(address);
  return block ? block->last : memory.end_from(address);
}

}  // namespace sluice
