// Whether the size of a message may be why it failed, and the limit that would tell.
#pragma once

#include <bit>
#include <string>

#include "base/count.hpp"
#include "base/text.hpp"

namespace sluice::hang {

// No transport's ceiling is known to lie lower, other than for GPU memory.
inline constexpr Count kSuspiciousSize = 32 * kKiB;

// A size that has worked, if there is one worth having; else a guess well below the one that
// failed.
inline std::string limit_to_try(Count failed, Count succeeded) {
  const bool is_known = succeeded >= kSuspiciousSize && succeeded < failed;
  const auto limit = static_cast<Count>(std::bit_floor(
      static_cast<std::uint64_t>(is_known ? succeeded : std::clamp(failed / 4, 4 * kKiB, kMiB))));
  return text(
      "SLUICE_LIMIT=", limit >= kMiB ? text(limit / kMiB, "MiB") : text(limit / kKiB, "KiB"),
      "; `sluice probe` finds the best limit.");
}

}  // namespace sluice::hang
