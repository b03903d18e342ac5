#include "rma/transfer.hpp"

#include "comm/channels.hpp"
#include "log/say.hpp"
#include "mpi/quirks.hpp"
#include "request/operation.hpp"

namespace sluice::rma {
namespace {

// After this many chunks the MPI gets a chance to retire them, before it runs out of requests.
constexpr Count kChunksPerBreath = 64;

// Copies of the data, Sluice's or the MPI's, are given back this often, in the epochs that allow a
// flush.
constexpr Count kBytesPerFlush = 16 * kMiB;

Data data_at(auto origin, Count count, MPI_Datatype type, Leaves leaves) {
  Data data{layout_of(origin, count, type, leaves), {}};
  require(is_uniform(data.typed), MPI_ERR_TYPE);
  data.bytes = leaves == Leaves::bytes ? data.typed : layout_of(origin, count, type);
  return data;
}

// The bytes at the start of a chunk that need no struct to describe them.
Count size_of_like_blocks(const Block& chunk) {
  if (chunk.count > 1 || chunk.item->is_leaf()) return chunk.size();
  const std::vector<Block>& blocks = chunk.item->blocks;
  const auto unlike = std::ranges::find_if(blocks, [&](const Block& block) {
    return blocks[0].is_dense() ? !block.is_dense() : block.item != blocks[0].item;
  });
  if (unlike - blocks.begin() == 1) return size_of_like_blocks(blocks[0]);
  return unlike == blocks.end() ? chunk.size() : chunk.item->starts[unlike - blocks.begin()];
}

}  // namespace

bool is_mirrored(MPI_Win window, int rank) {
  const Lock lock;
  return window_of(window).has_mirrors_at(rank);
}

Transfer::Transfer(const CallInfo& call, gpu::Path path, const Target& target, Leaves leaves)
    : call_(call),
      path_(path),
      target_(target),
      leaves_(leaves),
      target_data_(data_at(Count{0}, target.count, target.type, leaves)),
      limits_(local_limits()) {
  const Lock lock;
  const Window& window = window_of(target.window);
  touches_device_ = window.has_device_memory;
  unit_ = window.unit;
  is_passive_ = window.locks > 0;
  if (target_size() > 0) find_mirror(window);
}

void Transfer::find_mirror(const Window& window) {
  const Span span = span_of(shifted(target_data_.bytes, target_.displacement));
  mirror_ = window.mirror_at(target_.rank, span.first);
  if (!mirror_) return;
  if (is_passive_) {
    throw Failure{MPI_ERR_RMA_SYNC,
                  text("rank ", target_.rank,
                       "'s window is in GPU memory, which this MPI cannot serve. Sluice mirrors it "
                       "on the host, but under a lock the mirror would be stale.\nSynchronise with "
                       "MPI_Win_fence or post/start/complete/wait, or use a CUDA-aware MPI.")};
  }
  if (!window.is_dynamic) return;
  if (span.last > mirror_->device + mirror_->size) {
    throw Failure{MPI_ERR_RMA_RANGE,
                  text("the target data runs past the GPU memory that rank ", target_.rank,
                       " attached there. Make one call for each attached region.")};
  }
  target_.displacement += mirror_->host - mirror_->device;
}

Data Transfer::origin(const void* buffer, Count count, MPI_Datatype type, Access access) {
  Data data = data_at(buffer, count, type, leaves_);
  if (data.typed.count != 0 && target_size() != 0) {
    require(first_leaf(data.typed).size() == first_leaf(target_data_.typed).size(), MPI_ERR_TYPE);
  }
  const bool is_on_device = gpu::is_on_device(data.bytes);
  data.access = access;
  if (access == Access::write) {
    fetches_ = true;
    is_strided_ = is_strided_ || !data.typed.is_dense();
  }
  is_packed_by_mpi_ = is_packed_by_mpi_ || !data.typed.is_dense();
  data.is_staged = is_on_device && gpu::stages(path_);
  touches_device_ = touches_device_ || is_on_device;
  is_staged_ = is_staged_ || data.is_staged;
  return data;
}

Count Transfer::limit() const {
  if (!touches_device_) return limits_.host_limit;
  return std::min(limits_.host_limit,
                  limits_.gpu_limit != kHuge ? limits_.gpu_limit : gpu::vendor_rma_limit());
}

Count Transfer::chunk() const {
  if (leaves_ == Leaves::bytes) return std::min(limit(), limits_.chunk(Work::transfer));
  const Count element = first_leaf(target_data_.typed).size();
  const Count chunk = std::min(limit(), limits_.chunk(Work::reduction)) / element * element;
  const bool adds_offset = target_data_.typed.is_dense() && !can_displace_by(chunk);
  return quirk::kOverrunsLongFetches && fetches_ && adds_offset
             ? std::min(chunk, kOpenMpiRun / element * element)
             : chunk;
}

Chunks::Range Transfer::chunk_from(Count first, Count total) const {
  const Count last = std::min(first + chunk(), total);
  if (!quirk::kExpandsStructs) return {first, last};
  return {first, first + size_of_like_blocks(slice(target_data_.typed, first, last))};
}

bool Transfer::can_displace_by(Count bytes) const { return unit_ != 0 && bytes % unit_ == 0; }

bool Transfer::is_harmless(Count bytes) const { return !mirror_ && !is_staged_ && bytes < limit(); }

int Transfer::run(Count bytes, const Issue& issue) {
  require(bytes <= target_size(), MPI_ERR_TYPE);
  if (bytes >= limit()) log_split(call_.name, bytes, limit());
  if (is_staged_ || mirror_) log_staged(call_.name, bytes);
  if (mirror_) {
    progress_until_locked([&] { return window_of(target_.window).is_ready(target_.rank); });
  }
  Count issued = 0;
  for (Chunks::Range range{0, 0}; range.last < bytes;) {
    range = chunk_from(range.last, bytes);
    issue_chunk(range, issue);
    Meter::count(range.last - range.first);
    if (mirror_ && target_.is_written) mark_written(range);
    if (is_packed_by_mpi_) unflushed_bytes_ += range.last - range.first;
    if (is_passive_ && unflushed_bytes_ >= kBytesPerFlush) flush();
    views_.remove_if(
        [](const View& view) { return !view.is_derived() || !quirk::kMisreadsTypeHandles; });
    if (range.last == bytes || OwnedTypes::are_too_many()) retire_types();
    if (++issued % kChunksPerBreath == 0) progress();
  }
  if (call_.form == Form::blocking) return MPI_SUCCESS;
  // The request forms are legal only where a flush is. Their own requests will not do: MPICH 4.0
  // completes an Rget with a derived target type before the data has arrived.
  if (issued > 0) flush();
  *call_.request = completed_request();
  return MPI_SUCCESS;
}

// A contiguous chunk that a displacement can reach needs no derived type, and so keeps the MPI's
// fast paths. Any other has its offset in its type.
View& Transfer::aim_at(Block chunk, MPI_Aint& displacement) {
  displacement = target_.displacement;
  if (chunk.is_dense() && can_displace_by(chunk.offset)) {
    displacement += std::exchange(chunk.offset, 0) / unit_;
  }
  View& target = views_.emplace_back(chunk, View::Origin::zero);
  const bool is_at_risk = leaves_ == Leaves::bytes
                              ? quirk::kFlushMissesContiguous && is_strided_
                              : quirk::kAbortsOnContiguousFetch && fetches_ && chunk.offset != 0;
  if (chunk.is_dense() && is_at_risk) target.pose_as_strided();
  return target;
}

void Transfer::issue_chunk(Chunks::Range range, const Issue& issue) {
  MPI_Aint displacement = 0;
  const View& target = aim_at(slice(target_data_.typed, range.first, range.last), displacement);
  pass_on(issue(range, displacement, target));
}

const View& Transfer::lend(const Data& data, Chunks::Range range) {
  const Count last = std::min(range.last, data.typed.size());
  Block part = slice(data.typed, range.first, last);
  if (!data.is_staged || part.count == 0) return views_.emplace_back(part);
  const bool needs_layout = leaves_ == Leaves::elements;
  gpu::Stage stage = needs_layout ? gpu::Stage::shadow(slice(data.bytes, range.first, last))
                                  : gpu::Stage::packed(part);
  part = needs_layout ? shifted(part, stage.distance()) : stage.host();
  if (data.access == Access::read) stage.fetch();
  unflushed_bytes_ += part.size();
  const Lock lock;
  window_of(target_.window)
      .staged.push_back({target_.rank, std::move(stage), data.access == Access::write});
  return views_.emplace_back(part);
}

void Transfer::mark_written(Chunks::Range range) const {
  constexpr Count kMostMarks = 256 * kKiB;
  static const auto* const marks = new std::vector<char>(kMostMarks, kWritten);
  const Block mask = shifted(slice(target_data_.bytes, range.first, range.last), mirror_->size);
  for (const auto [first, last] : Chunks(mask.size(), kMostMarks)) {
    const View target(slice(mask, first, last), View::Origin::zero);
    pass_on(real::Put(marks->data(), narrow(last - first), MPI_BYTE, target_.rank,
                      target_.displacement, target.count, target.type, target_.window));
  }
}

void Transfer::flush() {
  complete_operations(target_.window, target_.rank,
                      [&] { return real::Win_flush_local(target_.rank, target_.window); });
  unflushed_bytes_ = 0;
  views_.clear();
}

// The MPI holds on to the types of a chunk until the target has answered it.
void Transfer::retire_types() {
  if (views_.empty()) return;
  if (is_passive_) return flush();
  await_target();
  views_.clear();
}

// An active epoch allows no flush. But MPICH 4.0 takes a request form there too, and its target
// answers in order.
void Transfer::await_target() {
  View target(slice(target_data_.bytes, 0, 1), View::Origin::zero);
  target.pose_as_strided();
  char ignored = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  pass_on(real::Rget_accumulate(nullptr, 0, MPI_BYTE, &ignored, 1, MPI_BYTE, target_.rank,
                                target_.displacement, target.count, target.type, MPI_NO_OP,
                                target_.window, &request));
  pass_on(real::Wait(&request, MPI_STATUS_IGNORE));
}

}  // namespace sluice::rma
