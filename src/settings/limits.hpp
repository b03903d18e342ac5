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

// A call below the limit is staged in one piece, with no overlap. This much fits the pool.
inline constexpr Count kStagingLimit = 8 * kMiB;

enum class Work { transfer, reduction };

struct Limits {
  Count limit = INT_MAX;  // Where splitting starts. A sender cannot know its receiver's memory.
  Count host_limit = INT_MAX;
  Count gpu_limit = kHuge;
  Count chunk_setting = kHuge;

  static Limits configured(bool expects_to_stage) {
    const Settings& given = settings();
    const auto or_huge = [](Size size) { return size != 0 ? size : kHuge; };
    const Count host = std::min<Count>(given.limit, INT_MAX);
    const Count gpu = given.gpu == Settings::Gpu::off ? kHuge : or_huge(given.gpu_limit);
    const Count staging = expects_to_stage ? kStagingLimit : kHuge;
    return {std::min({host, gpu, staging}), host, gpu, or_huge(given.chunk)};
  }

  [[nodiscard]] Limits within(const Limits& other) const {
    return {std::min(limit, other.limit), std::min(host_limit, other.host_limit),
            std::min(gpu_limit, other.gpu_limit), std::min(chunk_setting, other.chunk_setting)};
  }

  // Transfers need only amortise a handshake. A reduction is fastest when its operands and the
  // MPI's temporaries stay in the cache.
  [[nodiscard]] Count chunk(Work work, bool is_on_device = false) const {
    const Count preferred = work == Work::reduction ? 512 * kKiB : 8 * kMiB;
    return std::min({host_limit, is_on_device ? gpu_limit : kHuge,
                     chunk_setting != kHuge ? chunk_setting : preferred});
  }
};

}  // namespace sluice
