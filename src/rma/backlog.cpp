#include "rma/backlog.hpp"

#include "mpi/quirks.hpp"
#include "rma/window.hpp"

namespace sluice::rma {

void Backlog::after_chunk(bool is_last) {
  constexpr Count kBytesPerFlush = 16 * kMiB;
  if (is_passive_ && copied_bytes_ >= kBytesPerFlush) flush();
  // The MPI holds on to the types of a chunk until the target has answered it.
  views.remove_if(
      [](const View& view) { return !view.is_derived() || !quirk::kMisreadsTypeHandles; });
  if (views.empty() || !(is_last || OwnedTypes::are_too_many())) return;
  if (is_passive_) return flush();
  await_target();
  views.clear();
}

void Backlog::flush() {
  complete_operations(target_.window, target_.rank,
                      [&] { return real::Win_flush_local(target_.rank, target_.window); });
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
