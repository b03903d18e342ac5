// SLUICE_CHECK: calls go to the MPI as they are, and those that Sluice would change are reported.
// If one rank only checks, all must: it would not understand a split message.
#pragma once

#include <atomic>

#include "collective/wrapping.hpp"
#include "comm/channels.hpp"
#include "gpu/stage.hpp"
#include "settings/limits.hpp"
#include "triage/buffers.hpp"
#include "triage/decision.hpp"

namespace sluice {

// The limit of channels under a check, so that the calls which Sluice supplies stay whole.
inline constexpr Count kNoLimit = kHuge / 2;

// Takes what the ranks of a new channel have agreed. Stops a job that has already been splitting.
void settle_check(bool any_rank_checks, bool is_first_channel);

struct Findings {
  Count bytes = 0;  // The call's weight.
  Count least_count = 0;
  Count greatest_count = 0;
  Decision decision;
  bool displacements_wrapped = false;

  void add(Count count) {
    least_count = std::min(least_count, count);
    greatest_count = std::max(greatest_count, count);
  }

  void add(const IntArray& counts, int pieces) {
    for (int i = 0; i < pieces && !counts.is_null(); ++i) add(counts[i]);
  }

  // Throws if the MPI lacks the call and cannot take its counts.
  void announce(const CallInfo& call) const;
};

template <class Args>
Findings examine(const Call<Args>& call) {
  Findings findings;
  if constexpr (requires { call.room; }) {
    findings.bytes = bytes_of(call.room, call.type);
    findings.add(call.room);
  } else {
    findings.bytes = weight(call);
  }
  if constexpr (requires { call.count; }) findings.add(call.count);
  if constexpr (requires { call.target_count; }) findings.add(call.target_count);
  if constexpr (requires { call.sendcount; }) findings.add(call.sendcount);
  if constexpr (requires { call.recvcount; }) findings.add(call.recvcount);
  if constexpr (requires { call.sdispls; }) {
    const int pieces = call.sendbuf != MPI_IN_PLACE ? entries_of<Args>(call).out : 0;
    findings.add(call.sendcounts, pieces);
  }
  if constexpr (requires { call.rdispls; }) {
    findings.add(call.recvcounts, entries_of<Args>(call).in);
  }
  if (findings.bytes >= threshold) {
    const Wrapped wrapped = collective::wrapped_displacements<Args>(call);
    findings.displacements_wrapped = wrapped.sent || wrapped.received;
  }
  findings.decision = decide(call, local_limits(), bytes_on_device(call) > 0);
  return findings;
}

void announce_staging(const CallInfo& call, Count bytes);

template <class Args>
void check_for_staging(const Call<Args>& call) {
  if (!gpu::may_matter() || !gpu::stages(gpu::path_of(call))) return;
  if (const Count bytes = bytes_on_device(call); bytes > 0) announce_staging(call, bytes);
}

// Whether the call is to reach the MPI unchanged. Those that start Sluice, join jobs or do not
// exist in the MPI still need the engine.
template <class Args>
bool is_only_checked(const Call<Args>& call) {
  if constexpr (requires { weight(call); } || std::is_same_v<Args, args::Mrecv>) {
    if (!only_checks.load(std::memory_order_relaxed)) return false;
    examine<Args>(call).announce(call);
    check_for_staging(call);
    return call.can_forward();
  } else if constexpr (requires { call.win; } || std::is_same_v<Args, args::WinCreate> ||
                       std::is_same_v<Args, args::WinCreateDynamic> ||
                       std::is_same_v<Args, args::WinFree>) {
    // Windows get no mirrors.
    if (!only_checks.load(std::memory_order_relaxed)) return false;
    check_for_staging(call);
    return true;
  } else {
    return false;
  }
}

}  // namespace sluice
