#include "base/memory_map.hpp"

#include <unistd.h>

#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <memory>

namespace sluice {
namespace {

Count end_of_mappings(Count address, Access access) {
  const std::unique_ptr<FILE, int (*)(FILE*)> maps(std::fopen("/proc/self/maps", "re"),
                                                   std::fclose);
  std::uint64_t end = address;
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  std::array<char, 5> rights{};
  // NOLINTNEXTLINE(cert-err34-c): the kernel writes these numbers.
  while (maps && std::fscanf(maps.get(), "%" SCNx64 "-%" SCNx64 " %4s%*[^\n]", &first, &last,
                             rights.data()) == 3) {
    const bool allowed = access == Access::write ? rights[1] == 'w' : rights[0] == 'r';
    if (allowed && first <= end && end < last) end = last;
  }
  return static_cast<Count>(end);
}

// The kernel merges neighbouring mappings, so they overstate a buffer that lies beside another.
// glibc gives a large block a mapping of its own, which starts with a zero and then its length,
// flagged as mapped. The buffer follows, perhaps after a small header such as Python's.
__attribute__((no_sanitize("address"))) Count end_of_malloc_block(Count address) {
  constexpr Count kMappedFlag = 2;
  constexpr Count kLongestHeader = 128;
  const Count page = sysconf(_SC_PAGESIZE);
  const Count start = address - address % page;
  const auto* const header = static_cast<const volatile Count*>(pointer_to(start));
  if (address < start + Count{2 * sizeof(Count)} || address > start + kLongestHeader) return kHuge;
  const Count length = header[1] - kMappedFlag;
  return header[0] == 0 && length >= 128 * kKiB && length % page == 0 ? start + length : kHuge;
}

}  // namespace

Count furthest_end(Count address, Access access) {
  const Count end = end_of_mappings(address, access);
  return end > address ? std::min(end, end_of_malloc_block(address)) : end;
}

}  // namespace sluice
