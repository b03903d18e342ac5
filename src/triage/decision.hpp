// Which calls are split. The engine acts on this, and SLUICE_CHECK reports it.
#pragma once

#include <climits>

#include "gpu/policy.hpp"
#include "settings/limits.hpp"
#include "triage/weight.hpp"

namespace sluice {

template <class Args, class... Choices>
inline constexpr bool kIsOneOf = (std::is_same_v<Args, Choices> || ...);

inline Count message_limit(const Limits& limits, bool is_on_device) {
  return is_on_device ? limits.least_limit : limits.shared_limit;
}

// A whole message must not have the length of a head.
inline bool is_split_message(Count bytes, const Limits& limits, bool is_on_device) {
  return bytes > message_limit(limits, is_on_device) || limits.is_head(bytes);
}

// The least weight at which each other kind of call is split.

inline Count one_sided_limit(const Limits& limits, bool touches_device) {
  if (!touches_device) return limits.host_limit;
  return std::min(limits.host_limit,
                  limits.gpu_limit != kHuge ? limits.gpu_limit : gpu::vendor_rma_limit());
}

inline Count file_limit(const Limits& limits, bool is_on_device) {
  if (!is_on_device) return limits.host_limit;
  return std::min({limits.host_limit, limits.gpu_limit,
                   gpu::stages(gpu::Path::host_only) ? kStagingLimit : kHuge});
}

// A rank with device memory stages a collective that is small for the others. But that would take
// much memory for a long blocking Bcast or reduction, so there the ranks ask whether any has some.
template <class Args>
Count collective_limit(const Call<Args>& call, const Limits& limits, bool any_is_on_device) {
  constexpr bool kIsVector = kIsOneOf<Args, args::Bcast, args::Reduce, args::Allreduce>;
  const bool is_pipelined = kIsVector && call.form == Form::blocking && any_is_on_device &&
                            limits.least_limit < limits.shared_limit;
  return std::min(limits.shared_limit, is_pipelined ? kStagingLimit : kHuge);
}

// It moves nothing between ranks, so it is split only to keep its ints from wrapping.
inline constexpr Count kLocalLimit = Count{INT_MAX} + 1;

struct Decision {
  bool is_split = false;
  Count bytes = 0;
  Count limit = 0;
};

template <class Args>
Decision decide(const Call<Args>& call, const Limits& limits, bool is_on_device) {
  const auto from = [](Count bytes, Count limit) { return Decision{bytes >= limit, bytes, limit}; };
  const auto as_message = [&](Count bytes) {
    return Decision{is_split_message(bytes, limits, is_on_device), bytes,
                    message_limit(limits, is_on_device)};
  };
  if constexpr (kIsOneOf<Args, args::Recv, args::Mrecv>) {
    return {};  // That is up to the sender.
  } else if constexpr (kIsOneOf<Args, args::Send, args::SendrecvReplace>) {
    return as_message(call.dest != MPI_PROC_NULL ? weight(call) : 0);
  } else if constexpr (kIsOneOf<Args, args::Sendrecv>) {
    return as_message(call.dest != MPI_PROC_NULL ? bytes_of(call.sendcount, call.sendtype) : 0);
  } else if constexpr (kIsOneOf<Args, args::ReduceLocal>) {
    return from(weight(call), kLocalLimit);
  } else if constexpr (requires { call.win; }) {
    return from(weight(call),
                call.target != MPI_PROC_NULL ? one_sided_limit(limits, is_on_device) : kHuge);
  } else if constexpr (requires { call.file; }) {
    return from(weight(call), file_limit(limits, is_on_device));
  } else {
    return from(weight(call), collective_limit(call, limits, is_on_device));
  }
}

}  // namespace sluice
