#include "rma/mirrored_target.hpp"

namespace sluice::rma {

std::optional<Region> redirect_to_mirror(Target& target, const Window& window) {
  if (target.size() == 0) return std::nullopt;
  const Span span = span_of(shifted(target.data.bytes, target.displacement));
  const auto mirror = window.mirror_at(target.rank, span.first);
  if (mirror && window.locks > 0) {
    throw Failure{MPI_ERR_RMA_SYNC,
                  text("rank ", target.rank,
                       "'s window is in GPU memory, which this MPI cannot serve. Sluice mirrors it "
                       "on the host, but under a lock the mirror would be stale.\nSynchronise with "
                       "MPI_Win_fence or post/start/complete/wait, or use a GPU-aware MPI. "
                       "For managed memory on a network without RDMA, set SLUICE_GPU=direct.")};
  }
  if (!mirror || !window.is_dynamic) return mirror;
  if (span.last > mirror->device + mirror->size) {
    throw Failure{MPI_ERR_RMA_RANGE,
                  text("the target data runs past the GPU memory that rank ", target.rank,
                       " attached there. Make one call for each attached region.")};
  }
  target.displacement += mirror->host - mirror->device;
  return mirror;
}

void await_mirror(const Target& target) {
  progress_until_locked([&] { return window_of(target.window).is_ready(target.rank); });
}

void mark_written(const Target& target, const Region& mirror, Chunks::Range range) {
  constexpr Count kMostMarks = 256 * kKiB;
  static const auto* const marks = new std::vector<char>(kMostMarks, kWritten);
  const Block mask = shifted(slice(target.data.bytes, range.first, range.last), mirror.size);
  for (const auto [first, last] : Chunks(mask.size(), kMostMarks)) {
    const View part(slice(mask, first, last), View::Origin::zero);
    pass_on(real::Put(marks->data(), narrow(last - first), MPI_BYTE, target.rank,
                      target.displacement, part.count, part.type, target.window));
  }
}

}  // namespace sluice::rma
