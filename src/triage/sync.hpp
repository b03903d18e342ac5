// Finds the device memory that SLUICE_GPU_SYNC waits for in a call.
#pragma once

#include "gpu/sync.hpp"
#include "triage/buffers.hpp"

namespace sluice {

template <class Args>
[[gnu::noinline]] void await_devices_of(const Call<Args>& call) {
  constexpr bool kExposes =
      std::is_same_v<Args, args::WinCreate> || std::is_same_v<Args, args::WinAttach>;
  gpu::DeviceWait wait(call.name, kExposes || call.is_persistent());
  if constexpr (requires { call.packed, call.buf, call.length; }) {
    wait.for_memory(bytes_at(address_of(call.packed), std::min<Count>(call.room, 1)));
    if (call.length > 0) wait.for_memory(layout_of(call.buf, call.length, call.type));
  } else if constexpr (
      kExposes || requires { call.buf; } || requires { call.sendbuf; }) {
    for_each_buffer(call, [&](const Block& data) { wait.for_memory(data); });
  } else {
    wait.for_standing_memory();
  }
}

}  // namespace sluice
