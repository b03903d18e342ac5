// The size at which splitting starts, and the size of a chunk, which is a different matter.
#pragma once

#include <algorithm>
#include <atomic>
#include <climits>

#include "settings/settings.hpp"

namespace sluice {

// Below this, a call is small on every communicator: the least limit that this process has agreed
// to. Ranks of one communicator decide by its own limit, because they may differ in this one.
inline std::atomic<Count> threshold = INT_MAX;

enum class Work { transfer, reduction };

struct Limits {
  Count limit = INT_MAX;
  Count chunk_setting = kHuge;

  static Limits configured() {
    const Settings& given = settings();
    return {std::min<Count>(given.limit, INT_MAX), given.chunk != 0 ? given.chunk : kHuge};
  }

  // For calls in which no other rank has a say.
  static Limits local() {
    return {threshold.load(std::memory_order_relaxed), configured().chunk_setting};
  }

  // Transfers need only amortise a handshake. A reduction is fastest when its operands and the
  // MPI's temporaries stay in the cache.
  [[nodiscard]] Count chunk(Work work) const {
    const Count preferred = work == Work::reduction ? 512 * kKiB : 8 * kMiB;
    return std::min(limit, chunk_setting != kHuge ? chunk_setting : preferred);
  }
};

}  // namespace sluice
