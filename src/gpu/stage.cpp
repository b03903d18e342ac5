#include "gpu/stage.hpp"

#include <cstddef>

#include "base/link.hpp"
#include "datatype/decode.hpp"
#include "datatype/view.hpp"
#include "log/say.hpp"
#include "mpi/failure.hpp"
#include "settings/limits.hpp"

namespace sluice::gpu {
namespace {

bool is_far_flung(const Block& data) {
  constexpr Count kWidestShadow = Count{1} << 40;
  const Span span = span_of(data);
  return data.size() > 0 && span.last - span.first > kWidestShadow;
}

// The limit cannot be lowered now: receives that are already posted have room for a whole head.
void warn_if_unbounded(Count bytes) {
  if (bytes <= std::max<Count>(settings().gpu_pool, kStagingLimit) ||
      lowest_limit <= kStagingLimit) {
    return;
  }
  const char* const call = sluice_thread_notes()->call_in_engine;
  warn_once("unbounded staging",
            text(call != nullptr ? call : "a transfer", " stages ", bytes,
                 " bytes in one piece, beyond the pool, as Init foresaw no staging. Set "
                 "SLUICE_LIMIT=8MiB."));
}

}  // namespace

Stage Stage::packed(const Block& data) {
  Stage stage;
  stage.state_ = std::make_unique<State>(data, data.size());
  return stage;
}

Stage Stage::shadow(const Block& data) {
  // The margins keep the alignment, and hold the padding that an MPI may copy with an element.
  constexpr Count kMargin = alignof(std::max_align_t);
  const Span span = span_of(data);
  const Count first = span.first - span.first % kMargin;
  Stage stage;
  stage.state_ = std::make_unique<State>(data, span.last + kMargin - first);
  stage.state_->is_packed = false;
  stage.state_->distance = stage.state_->memory.address() - first;
  return stage;
}

Stage Stage::for_transfer(Block& data, Path path) {
  const bool spares_types = !data.is_dense() && OwnedTypes::are_too_many_for(data.size());
  if (!spares_types && !must_stage(data, path)) return {};
  Stage stage = packed(data);
  data = stage.host();
  return stage;
}

Block Stage::host() const {
  if (!state_) return {};
  return state_->is_packed ? bytes_at(state_->memory.address(), state_->data.size())
                           : shifted(state_->data, state_->distance);
}

void Stage::start_fetch() const {
  if (state_) start(state_->data, Direction::to_host);
}

void Stage::start_store(Count bytes) const {
  if (!state_) return;
  const Block& data = state_->data;
  start(bytes < data.size() ? slice(data, 0, bytes) : data, Direction::to_device);
}

void Stage::start(const Block& data, Direction direction) const {
  warn_if_unbounded(data.size());
  if (state_->is_packed) {
    state_->copies.start_packed(data, state_->memory.address(), direction);
  } else {
    state_->copies.start_shifted(data, state_->distance, direction);
  }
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

void Stage::fetch() const {
  start_fetch();
  wait();
}

void Stage::store(Count bytes) const {
  start_store(bytes);
  wait();
}

void Shadows::add(void*& buffer, const Block& data, bool is_read, Count bytes_written) {
  if (!must_stage(data, path_)) return;
  add(Stage::shadow(data), is_read, bytes_written);
  buffer = pointer_to(address_of(buffer) + entries_.back().stage.distance());
}

void Shadows::add(void*& buffer, Count& count, MPI_Datatype& type, bool is_read,
                  Count bytes_written) {
  if (!stages(path_)) return;
  const Block data = layout_of(buffer, count, type);
  if (!is_far_flung(data)) return add(buffer, data, is_read, bytes_written);
  if (!is_on_device(data)) return;
  add(Stage::packed(data), is_read, bytes_written);
  buffer = pointer_to(entries_.back().stage.host().offset);
  count = data.size();
  type = MPI_BYTE;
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

void Shadows::start_store(Count bytes_received) const {
  for (const Entry& entry : entries_) {
    entry.stage.start_store(entry.bytes_written == kAsReceived ? bytes_received
                                                               : entry.bytes_written);
  }
}

void Shadows::wait() const {
  for (const Entry& entry : entries_) entry.stage.wait();
}

}  // namespace sluice::gpu
