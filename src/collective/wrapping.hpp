// Asks whether the displacements of a v- or w-collective wrapped in the caller.
#pragma once

#include <climits>

#include "gpu/driver.hpp"
#include "settings/settings.hpp"
#include "triage/buffers.hpp"
#include "wrapped/displacements.hpp"

namespace sluice::collective {

// With one type, displacements count its extents; with a type for each piece, bytes.
template <class Types>
IrregularBuffer irregular_buffer(const void* start, const IntArray& counts,
                                 const IntArray& displacements, const Types& types, int pieces,
                                 Access access) {
  IrregularBuffer buffer{
      .origin = address_of(start), .access = access, .pieces = {}, .device_allocation = {}};
  if (start == MPI_IN_PLACE || counts.is_null() || displacements.is_null()) return buffer;
  for (int i = 0; i < pieces; ++i) {
    // A negative count never gets as far as a transfer, unless it is read as unsigned.
    const Count count = counts[i] < 0 && counts[i] >= INT_MIN ? counts[i] + kIntRange : counts[i];
    MPI_Datatype type = type_at(types, i);
    const Count bytes = bytes_of(count, type);
    if (bytes == 0 || bytes == kHuge) continue;
    constexpr bool kCountsExtents = std::is_same_v<Types, MPI_Datatype>;
    const Count extent = extent_of(type);
    const Span span =
        span_of(buffer.origin + displacements[i] * (kCountsExtents ? extent : 1), count, type);
    buffer.pieces.push_back({displacements[i],
                             kCountsExtents ? count : product_or_huge(count, extent), span,
                             span.last - span.first == bytes});
  }
  if (look_wrapped(buffer.pieces) && gpu::is_device_address(buffer.origin)) {
    buffer.device_allocation = gpu::locate(buffer.origin).range;
  }
  return buffer;
}

template <class Args>
Wrapped wrapped_displacements(const Args& call) {
  IrregularBuffer sent;
  IrregularBuffer received;
  if constexpr (requires { call.sdispls; }) {
    sent = irregular_buffer(call.sendbuf, call.sendcounts, call.sdispls, call.sendtype,
                            entries_of(call).out, Access::read);
  }
  if constexpr (requires { call.rdispls; }) {
    received = irregular_buffer(call.recvbuf, call.recvcounts, call.rdispls, call.recvtype,
                                entries_of(call).in, Access::write);
  }
  return settings().unwrap != Settings::Unwrap::none ? find_wrapped(sent, received) : Wrapped{};
}

}  // namespace sluice::collective
