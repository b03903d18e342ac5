// "Is it small?": all that a call below the limit pays for.
#pragma once

#include "comm/communicator.hpp"
#include "datatype/size.hpp"
#include "gpu/policy.hpp"
#include "triage/decision.hpp"
#include "triage/weight.hpp"

namespace sluice::gpu {

// With a basic type the data starts at the pointer. Any other takes a closer look.
inline bool may_be_on_device(const void* buffer, MPI_Datatype type) {
  return buffer != MPI_IN_PLACE &&
         (BasicSizes::of(type) < 0 || CallBuffer::is_on_device(address_of(buffer)));
}

template <class Args>
bool may_need_staging(const Call<Args>& call) {
  if (!may_matter() || !stages(path_of(call))) return false;
  if constexpr (
      requires { call.sdispls; } || requires { call.rdispls; } || requires { call.operand; }) {
    return true;
  } else if constexpr (requires { call.buf; }) {
    return may_be_on_device(call.buf, call.type);
  } else if constexpr (requires { call.sendtype; }) {
    return may_be_on_device(call.sendbuf, call.sendtype) ||
           may_be_on_device(call.recvbuf, call.recvtype);
  } else if constexpr (requires { call.sendbuf; }) {
    return may_be_on_device(call.sendbuf, call.type) || may_be_on_device(call.recvbuf, call.type);
  } else {
    return false;
  }
}

}  // namespace sluice::gpu

namespace sluice {

// These two are for calls that have passed the tripwire, and so have no GPU to mind.
// The quick half of is_small(): one table look-up, with no call and no arithmetic on the count.
template <class Args>
bool is_plainly_small(const Args& call) {
  return BasicSizes::is_below_bound(call.count, call.type);
}

template <class Args>
bool is_small(const Args& call) {
  return weight(call) < BasicSizes::fast_bound();
}

template <class Args>
std::shared_ptr<Communicator> communicator_for(const Call<Args>& call) {
  const Count size = weight(call);
  return communicator_for(call.name, call.comm, size >= threshold && size != kHuge);
}

bool can_go_as_it_is(const auto& call) {
  return call.can_forward() && weight(call) < threshold && !gpu::may_need_staging(call);
}

}  // namespace sluice
