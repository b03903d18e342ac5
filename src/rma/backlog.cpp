#include "rma/backlog.hpp"

#include "mpi/quirks.hpp"
#include "progress/async.hpp"

namespace sluice::rma {

void Backlog::make_room_to_stage(Count bytes) const {
  // A target at a time: MPICH 4.0's flush of all returns before the data has moved. Another thread
  // may be about to unlock any other than this call's.
  const auto next_target = [&]() -> std::optional<int> {
    const Lock lock;
    for (const StagedOrigin& origin : window_of(target_.window).staged) {
      if (origin.target == target_.rank || !program_is_threaded()) return origin.target;
    }
    return std::nullopt;
  };
  while (is_passive_ && !gpu::pool_has_room_for(bytes)) {
    const std::optional<int> rank = next_target();
    if (!rank) return;
    flush(*rank);
  }
}

void Backlog::after_chunk(bool is_last) {
  constexpr Count kBytesPerFlush = 16 * kMiB;
  if (!staged.empty()) {
    const Lock lock;
    StagedOrigins& all = window_of(target_.window).staged;
    all.splice(all.end(), staged);
  }
  if (is_passive_ && copied_bytes_ >= kBytesPerFlush) flush();
  // The MPI holds on to the types of a chunk until the target has answered it.
  views.remove_if(
      [](const View& view) { return !view.is_derived() || !quirk::kMisreadsTypeHandles; });
  if (views.empty() || !(is_last || OwnedTypes::are_too_many())) return;
  if (is_passive_) return flush();
  await_target();
  views.clear();
}

void Backlog::flush(int rank) const {
  complete_operations(target_.window, rank,
                      [&] { return real::Win_flush_local(rank, target_.window); });
}

void Backlog::flush() {
  flush(target_.rank);
  copied_bytes_ = 0;
  views.clear();
}

// MPICH 4.0 takes a request form in an active epoch too, and its target answers in order.
void Backlog::await_target() const {
  View first_byte(slice(target_.data.bytes, 0, 1), View::Origin::zero);
  first_byte.pose_as_strided();
  char ignored = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  pass_on(real::Rget_accumulate(nullptr, 0, MPI_BYTE, &ignored, 1, MPI_BYTE, target_.rank,
                                target_.displacement, first_byte.count, first_byte.type, MPI_NO_OP,
                                target_.window, &request));
  pass_on(real::Wait(&request, MPI_STATUS_IGNORE));
}

}  // namespace sluice::rma
