// What can be told of this process's memory without touching the program's data.
#pragma once

#include <optional>
#include <vector>

#include "base/count.hpp"

namespace sluice {

// A snapshot of the mappings that allow an access.
class MemoryMap {
 public:
  explicit MemoryMap(Access access);

  // The end of the accessible memory that starts at `address`.
  [[nodiscard]] Count end_from(Count address) const;

  [[nodiscard]] bool holds(Span span) const { return end_from(span.first) >= span.last; }

  // The block that glibc's malloc or its aligned kin returned at or just before this address, if
  // it is large enough to have a mapping of its own.
  [[nodiscard]] std::optional<Span> heap_block_at(Count address) const;

 private:
  std::vector<Span> spans_;  // In order, and merged where they meet.
};

// How far a buffer that starts at `address` can reach: to the end of the accessible memory there,
// or of its heap block where that can be told. It may really end sooner.
Count furthest_end(Count address, Access access);

}  // namespace sluice
