// SLUICE_CHECK: calls go to the MPI as they are, and those that Sluice would change are reported.
// If one rank only checks, all must: it would not understand a split message.
#pragma once

#include <atomic>

#include "gpu/stage.hpp"
#include "settings/limits.hpp"
#include "triage/buffers.hpp"

namespace sluice {

inline std::atomic<bool> only_checks = false;

// The limit of channels under a check, so that the calls which Sluice supplies stay whole.
inline constexpr Count kNoLimit = kHuge / 2;

// Takes what the ranks of a new channel have agreed. Stops a job that has already been splitting.
void settle_check(bool any_rank_checks, bool is_first_channel);

struct Findings {
  Count bytes = 0;  // The call's weight.
  Count least_count = 0;
  Count greatest_count = 0;
  bool is_receive = false;
  bool displacements_wrapped = false;

  void add(Count count) {
    least_count = std::min(least_count, count);
    greatest_count = std::max(greatest_count, count);
  }

  // One side of an irregular collective. With a type for each piece, displacements count bytes.
  void add(const IntArray& counts, const IntArray& displacements, MPI_Datatype type, int pieces);
  void add(const IntArray& counts, const IntArray& displacements, const MPI_Datatype* types,
           int pieces);

  // Throws if the MPI lacks the call and cannot take its counts.
  void announce(const CallInfo& call) const;
};

template <class Args>
Findings examine(const Args& call) {
  Findings findings{.is_receive =
                        std::is_same_v<Args, args::Recv> || std::is_same_v<Args, args::Mrecv>};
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
    const int pieces = call.sendbuf != MPI_IN_PLACE ? entries_of(call).out : 0;
    findings.add(call.sendcounts, call.sdispls, call.sendtype, pieces);
  }
  if constexpr (requires { call.rdispls; }) {
    findings.add(call.recvcounts, call.rdispls, call.recvtype, entries_of(call).in);
  }
  if constexpr (std::is_same_v<Args, args::Sendrecv>) {
    findings.is_receive = bytes_of(call.sendcount, call.sendtype) < threshold;
  }
  return findings;
}

void announce_staging(const CallInfo& call, Count bytes);

template <class Args>
void check_for_staging(const Call<Args>& call) {
  const gpu::Path path = gpu::path_of(call);
  if (!gpu::may_matter() || !gpu::stages(path)) return;
  Count bytes = 0;
  for_each_buffer(call, [&](const Block& data) {
    if (gpu::is_on_device(data)) bytes += data.size();
  });
  if (bytes > 0) announce_staging(call, bytes);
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
