// The buffers of a call that count on this rank, read from its arguments alone.
#pragma once

#include <string_view>

#include "datatype/decode.hpp"
#include "gpu/copy.hpp"
#include "gpu/driver.hpp"
#include "triage/weight.hpp"

namespace sluice {

// How many entries of a call's arrays count on this rank.
template <class Args>
Degrees entries_of(const Args& call) {
  if constexpr (std::is_same_v<Args, args::NeighborAllgather> ||
                std::is_same_v<Args, args::NeighborAllgatherv> ||
                std::is_same_v<Args, args::NeighborAlltoallv> ||
                std::is_same_v<Args, args::NeighborAlltoallw>) {
    return Degrees::of(call.comm);
  }
  const Shape shape = Shape::of(call.comm);
  if constexpr (requires { call.root; }) {
    const int own = shape.has_peer(call.root) ? 1 : 0;
    const int others = shape.is_root(call.root) ? shape.peers : 0;
    constexpr bool kScatters =
        std::is_same_v<Args, args::Scatter> || std::is_same_v<Args, args::Scatterv>;
    return {.in = kScatters ? own : others, .out = kScatters ? others : own};
  }
  return {shape.peers, shape.peers};
}

// Calls visit(block) for each buffer, or for each piece of an irregular one.
template <class Args>
void for_each_buffer(const Call<Args>& call, auto visit) {
  const auto items = [&](const void* buffer, Count count, MPI_Datatype type, Count offset = 0) {
    const Count bytes = bytes_of(count, type);
    if (buffer == MPI_IN_PLACE || bytes == 0 || bytes == kHuge) return;
    visit(layout_of(address_of(buffer) + offset, count, type));
  };
  const auto pieces = [&](const void* buffer, const IntArray& counts, const IntArray& starts,
                          const auto& types, int entries) {
    if (buffer == MPI_IN_PLACE || counts.is_null() || starts.is_null()) return;
    constexpr bool kCountsItems = std::is_same_v<decltype(types), const MPI_Datatype&>;
    for (int i = 0; i < entries; ++i) {
      MPI_Datatype type = type_at(types, i);
      if (bytes_of(counts[i], type) == 0) continue;
      items(buffer, counts[i], type, starts[i] * (kCountsItems ? extent_of(type) : 1));
    }
  };

  if constexpr (std::is_same_v<Args, args::Sendrecv>) {
    items(call.sendbuf, call.sendcount, call.sendtype);
    items(call.recvbuf, call.recvcount, call.recvtype);
  } else if constexpr (requires { call.sendtype; }) {
    const auto [in, out] = entries_of<Args>(call);
    if constexpr (requires { call.sdispls; }) {
      pieces(call.sendbuf, call.sendcounts, call.sdispls, call.sendtype, out);
    } else if (out > 0 && call.sendbuf != MPI_IN_PLACE) {
      // Allgather has the arguments of Alltoall, but sends one piece to all.
      const bool gathers = std::string_view(call.name).find("gather") != std::string_view::npos;
      items(call.sendbuf, total_of(call.sendcount, gathers ? 1 : out), call.sendtype);
    }
    if constexpr (requires { call.rdispls; }) {
      pieces(call.recvbuf, call.recvcounts, call.rdispls, call.recvtype, in);
    } else if (in > 0 && call.recvbuf != MPI_IN_PLACE) {
      items(call.recvbuf, total_of(call.recvcount, in), call.recvtype);
    }
  } else if constexpr (requires { call.root, call.sendbuf; }) {
    const auto [in, out] = entries_of<Args>(call);
    items(call.sendbuf, out > 0 ? call.count : 0, call.type);
    items(call.recvbuf, in > 0 ? call.count : 0, call.type);
  } else if constexpr (requires { call.count, call.sendbuf; }) {
    items(call.sendbuf, call.count, call.type);
    items(call.recvbuf, call.count, call.type);
  } else if constexpr (requires { call.sendbuf; }) {
    const Shape shape = Shape::of(call.comm);
    const Count all = total_of(receive_counts(call), shape.size);
    const Count own =
        total_of(receive_counts(call), shape.rank + 1) - total_of(receive_counts(call), shape.rank);
    items(call.sendbuf, all, call.type);
    items(call.recvbuf, call.sendbuf == MPI_IN_PLACE ? all : own, call.type);
  } else if constexpr (requires { call.room; }) {
    items(call.buf, call.room, call.type);
  } else if constexpr (requires { call.partitions, call.buf; }) {
    items(call.buf, product_or_huge(call.partitions, call.per_partition), call.type);
  } else if constexpr (requires { call.count; }) {
    items(call.buf, call.count, call.type);
    if constexpr (requires { call.operand; }) {
      items(call.operand, call.op != MPI_NO_OP ? call.operand_count : 0, call.operand_type);
    }
  } else if constexpr (requires { call.operand; }) {
    items(call.operand, 1, call.type);
    items(call.buf, 1, call.type);
    if constexpr (requires { call.compared; }) items(call.compared, 1, call.type);
  } else if constexpr (std::is_same_v<Args, args::WinCreate> ||
                       std::is_same_v<Args, args::WinAttach>) {
    items(call.base, call.size, MPI_BYTE);
  }
}

template <class Args>
Count bytes_on_device(const Call<Args>& call) {
  Count bytes = 0;
  if (!gpu::driver_is_loaded()) return bytes;
  for_each_buffer(call, [&](const Block& data) {
    if (gpu::is_on_device(data)) bytes += data.size();
  });
  return bytes;
}

}  // namespace sluice
