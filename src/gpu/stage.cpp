#include "gpu/stage.hpp"

#include <cstddef>

#include "base/link.hpp"
#include "call_table.hpp"
#include "datatype/decode.hpp"
#include "datatype/size.hpp"
#include "log/say.hpp"
#include "mpi/failure.hpp"
#include "settings/limits.hpp"

namespace sluice::gpu {
namespace {

// The limit cannot be lowered now: receives that are already posted have room for a whole head.
void warn_if_unbounded(Count bytes) {
  if (bytes <= std::max<Count>(settings().gpu_pool, kStagingLimit) ||
      lowest_limit <= kStagingLimit) {
    return;
  }
  const ThreadRecord* const thread = sluice_thread.own;
  const bool is_in_call = thread != nullptr && thread->is_inside();
  warn_once("unbounded staging",
            text(is_in_call ? kCalls[thread->number()].name : "a transfer", " stages ", bytes,
                 " bytes in one piece, beyond the pool, as Init foresaw no staging. Set "
                 "SLUICE_LIMIT=8MiB."));
}

}  // namespace

bool is_sparse(const Block& data) {
  constexpr Count kSlack = 256;
  const Span span = span_of(data);
  return span.last - span.first > 2 * data.size() + kSlack;
}

Stage Stage::packed(const Block& data) {
  Stage stage;
  stage.state_ = std::make_unique<State>(data, data.size());
  stage.state_->is_foreign = may_be_foreign(data);
  return stage;
}

Stage Stage::shadow(const Block& data) {
  // The margins keep the alignment, and hold the padding that an MPI may copy with an element.
  constexpr Count kMargin = alignof(std::max_align_t);
  const Span span = span_of(data);
  const Count first = span.first & -kMargin;  // Intel's device addresses can be negative.
  Stage stage;
  stage.state_ = std::make_unique<State>(data, span.last + kMargin - first);
  stage.state_->host = HostSide::shifted_by(stage.state_->memory.address() - first);
  return stage;
}

Stage Stage::replacing(Block& data) {
  Stage stage;
  stage.state_ = std::make_unique<State>(data, data.size());
  data = stage.host();
  return stage;
}

// The MPI's own copy of foreign data would take a datatype, and so spare none.
Stage Stage::for_transfer(Block& data, Path path) {
  const bool spares_types = !data.is_dense() && OwnedTypes::are_too_many_for(data.size()) &&
                            (mpi_denies_all_gpus() || !may_be_foreign(data));
  return spares_types || must_stage(data, path) ? replacing(data) : Stage();
}

Block Stage::host() const {
  if (!state_) return {};
  return state_->host.is_packed ? bytes_at(state_->host.offset, state_->data.size())
                                : shifted(state_->data, state_->host.offset);
}

void Stage::start_fetch() const { copy(kHuge, Direction::to_host, Timing::background); }
void Stage::start_store(Count bytes) const {
  copy(bytes, Direction::to_device, Timing::background);
}
void Stage::fetch() const { copy(kHuge, Direction::to_host, Timing::now); }
void Stage::store(Count bytes) const { copy(bytes, Direction::to_device, Timing::now); }

void Stage::copy(Count bytes, Direction direction, Timing timing) const {
  if (!state_ || bytes == 0) return;
  const Block data = bytes < state_->data.size() ? slice(state_->data, 0, bytes) : state_->data;
  if (state_->is_foreign) {
    void* const packed = pointer_to(state_->host.offset);
    return direction == Direction::to_host ? gpu::pack(data, packed) : gpu::unpack(packed, data);
  }
  warn_if_unbounded(data.size());
  if (timing == Timing::now) return copy_now(data, state_->host, direction);
  state_->copies.start(data, state_->host, direction);
}

bool Stage::is_settled() const {
  try {
    return !state_ || state_->copies.are_done();
  } catch (const Failure&) {
    state_->error = std::current_exception();
    return true;
  }
}

void Stage::wait() const {
  if (!state_) return;
  if (state_->error) std::rethrow_exception(std::exchange(state_->error, nullptr));
  state_->copies.wait();
}

void Shadows::add(void*& buffer, const Block& data, bool is_read, Count bytes_written) {
  if (!must_stage(data)) return;
  add(Stage::shadow(data), is_read, bytes_written);
  buffer = pointer_to(address_of(buffer) + entries_.back().stage.distance());
}

bool Shadows::add_or_pack(void*& buffer, const Block& data, Access access, Count bytes_written) {
  const bool is_read = access == Access::read;
  if (!is_sparse(data)) {
    add(buffer, data, is_read, is_read ? 0 : bytes_written);
    return false;
  }
  if (!must_stage(data)) return false;
  add(Stage::packed(data), is_read, is_read ? 0 : bytes_written);
  buffer = pointer_to(entries_.back().stage.host().offset);
  return true;
}

void Shadows::add(void*& buffer, Count& count, MPI_Datatype& type, Access access) {
  if (!stages(path_)) return;
  const Block data = layout_of(buffer, count, type);
  if (!add_or_pack(buffer, data, access, kAsReceived)) return;
  count = data.size();
  type = MPI_BYTE;
}

void Shadows::add_items(void*& buffer, Count& count, MPI_Datatype& type, Access access) {
  if (!stages(path_)) return;
  const Block data = layout_of(buffer, count, type);
  if (!add_or_pack(buffer, data, access, kHuge)) return;
  types_ = std::make_unique<OwnedTypes>();
  type = types_->packed_item(type);
  count = data.size() / size_of(type);
}

void Shadows::add(Stage stage, bool is_read, Count bytes_written) {
  entries_.push_back({std::move(stage), is_read, bytes_written});
}

Count Shadows::bytes() const {
  Count total = 0;
  for (const Entry& entry : entries_) total += entry.stage.host().size();
  return total;
}

void Shadows::start_fetch() const {
  for (const Entry& entry : entries_) {
    if (entry.is_read) entry.stage.start_fetch();
  }
}

void Shadows::start_store() const {
  for (const Entry& entry : entries_) entry.stage.start_store(entry.bytes_written);
}

void Shadows::fetch() const {
  for (const Entry& entry : entries_) {
    if (entry.is_read) entry.stage.fetch();
  }
}

void Shadows::store(Count bytes_received) const {
  for (const Entry& entry : entries_) {
    entry.stage.store(entry.bytes_written == kAsReceived ? bytes_received : entry.bytes_written);
  }
}

void Shadows::wait() const {
  for (const Entry& entry : entries_) entry.stage.wait();
}

}  // namespace sluice::gpu
