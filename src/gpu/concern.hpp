// The question that a small call is asked once the CUDA driver is in the process.
#pragma once

#include "datatype/size.hpp"
#include "gpu/policy.hpp"

namespace sluice::gpu {

// With a basic type the data starts at the pointer. Any other takes a closer look.
inline bool may_be_on_device(const void* buffer, MPI_Datatype type) {
  return buffer != MPI_IN_PLACE &&
         (BasicSizes::of(type) < 0 || is_device_address(address_of(buffer)));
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

bool can_go_as_it_is(const auto& call) {
  return call.can_forward() && weight(call) < threshold && !gpu::may_need_staging(call);
}

}  // namespace sluice
