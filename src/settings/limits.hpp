// The size at which splitting starts, and the size of a chunk, which is a different matter.
#pragma once

#include <algorithm>
#include <atomic>
#include <climits>

#include "settings/settings.hpp"

namespace sluice {

// Below this, a call is small on every communicator: the shortest head that this process may meet.
// Ranks of one communicator decide by its own limits, because they may differ in this one.
inline std::atomic<Count> threshold = INT_MAX;

// The least limit that this process has agreed to, for those who cannot take the Lock.
inline std::atomic<Count> lowest_limit = INT_MAX;

// Whether the job runs under SLUICE_CHECK.
inline std::atomic<bool> only_checks = false;

// Device memory is staged in one piece up to here, with no overlap. This much fits the pool.
inline constexpr Count kStagingLimit = 8 * kMiB;

enum class Work { transfer, reduction };

// What this process can do about device memory.
struct GpuOutlook {
  bool expects_to_stage = false;
  bool can_stage = false;
  bool has_foreign_runtime = false;  // Then any memory may be a device's.
};

// The ranks of a channel take the least of each.
struct Limits {
  Count host_limit = INT_MAX;
  Count gpu_limit = kHuge;

  // For host memory in a message or a collective, whose other end may be device memory. That is
  // the host's limit if the other end can stage what is too long for it.
  Count shared_limit = INT_MAX;

  // For device memory in a message, and so for every head.
  Count least_limit = INT_MAX;

  Count chunk_setting = kHuge;

  // SLUICE_LIMIT, if it is set. It then wins over the network's ceiling.
  Count given_limit = kHuge;

  Count pace = kHuge;

  static Limits configured(const GpuOutlook& outlook = {}, Count ceiling = kHuge) {
    const Settings& given = settings();
    const auto or_huge = [](Size size) { return size != 0 ? size : kHuge; };
    const Count gpu = given.gpu == Settings::Gpu::off ? kHuge : or_huge(given.gpu_limit);
    const bool is_given = configuration().given.contains("SLUICE_LIMIT");
    const Count wanted = std::min<Count>(given.limit, INT_MAX);
    const Count host =
        std::min({wanted, is_given ? kHuge : ceiling, outlook.has_foreign_runtime ? gpu : kHuge});
    return {.host_limit = host,
            .gpu_limit = gpu,
            .shared_limit = outlook.can_stage ? host : std::min(host, gpu),
            .least_limit = std::min({host, gpu, outlook.expects_to_stage ? kStagingLimit : kHuge}),
            .chunk_setting = or_huge(given.chunk),
            .given_limit = is_given ? wanted : kHuge,
            .pace = or_huge(given.pace)};
  }

  [[nodiscard]] Limits within(const Limits& other) const {
    return {std::min(host_limit, other.host_limit),
            std::min(gpu_limit, other.gpu_limit),
            std::min(shared_limit, other.shared_limit),
            std::min(least_limit, other.least_limit),
            std::min(chunk_setting, other.chunk_setting),
            std::min(given_limit, other.given_limit),
            std::min(pace, other.pace)};
  }

  // Whether the user has asked for splitting, and so will put up with a few more messages. A
  // ceiling that Sluice found is no such request: a job below it must not notice Sluice.
  [[nodiscard]] bool are_lowered() const {
    static const Count default_limit = read_configuration(nullptr).settings.limit;
    return std::min(given_limit, gpu_limit) < default_limit;
  }

  // The head of a split message has one of the few odd lengths just under the least limit, which
  // no whole message has. Programs' own lengths are seldom odd, but for the limit less one.
  [[nodiscard]] Count head_lengths() const { return std::min<Count>(least_limit / 16, 64); }
  [[nodiscard]] Count longest_head() const { return (least_limit - 3) | 1; }
  [[nodiscard]] Count shortest_head() const { return longest_head() - 2 * (head_lengths() - 1); }
  [[nodiscard]] bool is_head(Count bytes) const {
    return bytes % 2 != 0 && bytes <= longest_head() && bytes >= shortest_head();
  }

  // Transfers need only amortise a handshake. A reduction is fastest when its operands and the
  // MPI's temporaries stay in the cache, but the MPI cuts each call again for its ranks.
  [[nodiscard]] Count chunk(Work work, bool is_on_device = false, int ranks = 2) const {
    const Count preferred = work == Work::transfer ? 8 * kMiB
                            : ranks <= 2           ? 512 * kKiB
                                                   : std::min<Count>(ranks, 16) * kMiB;
    return std::min({host_limit, is_on_device ? gpu_limit : kHuge,
                     chunk_setting != kHuge ? chunk_setting : preferred});
  }
};

}  // namespace sluice
