// Whether the size of a transfer may be why it failed, and what to try then.
#pragma once

#include <bit>
#include <string>

#include "base/text.hpp"
#include "hang/rank_state.hpp"

namespace sluice::hang {

// The most that the MPI was given at once.
inline Count size_at_mpi(const RankState& state, const Operation& operation) {
  return std::min(operation.weight, state.limit);
}

inline bool is_largest_yet(const RankState& state, const Operation& operation) {
  const bool is_collective = operation.kind == Operation::Kind::collective;
  return size_at_mpi(state, operation) >
         (is_collective ? state.largest_collective : state.largest_message);
}

// In milliseconds, at 20 MB/s. An overloaded host or network is still faster than that.
inline Count time_needed(Count bytes) { return bytes / 20'000; }

// The MPI may copy all the operands of a reduction, or pack all of a derived type.
inline constexpr Count kLimitForTemporaries = 32 * kMiB;

inline std::string word_on_temporaries(const RankState& state, const Operation& operation) {
  if (!operation.needs_temporaries || size_at_mpi(state, operation) <= kLimitForTemporaries)
    return "";
  return text("A rank that is killed in such an ", operation.call,
              " may have run out of memory for the MPI's temporaries, which can be twice its "
              "size. SLUICE_LIMIT=",
              kLimitForTemporaries / kMiB, "MiB keeps them small.");
}

// A size that has worked, if there is one; else a guess well below the one that failed.
inline std::string cure_for(const RankState& state, const Operation& operation) {
  if (operation.has_device_memory) return "Its buffer is in GPU memory: try SLUICE_GPU=stage.";
  const Count failed = size_at_mpi(state, operation);
  const bool is_known = state.largest_message > 0 && state.largest_message < failed;
  const auto limit = static_cast<Count>(std::bit_floor(static_cast<std::uint64_t>(
      is_known ? state.largest_message : std::clamp(failed / 4, 4 * kKiB, kMiB))));
  return text(
      "Try SLUICE_LIMIT=", limit >= kMiB ? text(limit / kMiB, "MiB") : text(limit / kKiB, "KiB"),
      is_known ? text(", as ", state.largest_message, " bytes have passed") : "",
      "; `sluice probe` finds the best limit.");
}

}  // namespace sluice::hang
