#include "transfer/outbox.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "mpi/quirks.hpp"
#include "transfer/chunk.hpp"

namespace sluice {
namespace {

using namespace std::chrono_literals;

// With the packets of offers, 32 messages. libfabric's tcp provider stalls at about 64.
constexpr Count kMostUnaskedChunks = 20;
constexpr Count kMostUnaskedBytes = 16 * kMiB;

constexpr Count kMostCopiedBytes = 16 * kMiB;

Count chunk_for(const Limits& limits, const Block& data) {
  // Small enough that the first and last copy, which overlap nothing, are a small part of a
  // message.
  constexpr Count kStagedChunk = 2 * kMiB;
  const bool is_on_device = gpu::is_on_device(data);
  const bool is_staged = is_on_device && gpu::stages(gpu::Path::ordinary);
  return std::min({limits.chunk(Work::transfer, is_on_device && !is_staged), limits.shared_limit,
                   is_staged ? kStagedChunk : kHuge});
}

}  // namespace

int Outbox::free_slot() const {
  const int slot = std::countr_one(taken_slots_);
  return slot < kSlots ? slot : kNoSlot;
}

bool Outbox::try_to_push(const Descriptor& descriptor) {
  const Load load{divide_up(descriptor.bytes, descriptor.chunk), descriptor.bytes};
  const Load total{unasked_.chunks + load.chunks, unasked_.bytes + load.bytes};
  if (descriptor.slot == kNoSlot || !control_.has_credit() || total.chunks > kMostUnaskedChunks ||
      total.bytes > kMostUnaskedBytes) {
    return false;
  }
  pushed_[descriptor.slot] = load;
  unasked_ = total;
  return true;
}

void Outbox::take_back(std::uint64_t slots) {
  taken_slots_ &= ~slots;
  for (; slots != 0; slots &= slots - 1) {
    const Load load = std::exchange(pushed_[std::countr_zero(slots)], {});
    unasked_ = {unasked_.chunks - load.chunks, unasked_.bytes - load.bytes};
  }
}

// Markers overlap in one array of consecutive serial numbers. The padding after those is never
// written, and so takes no memory however long a head is.
std::shared_ptr<Marker> Outbox::marker_for(std::uint64_t serial) {
  constexpr std::uint64_t kMarkers = 256;
  std::shared_ptr<Marker> markers = markers_.lock();
  if (!markers || serial >= first_marker_ + kMarkers) {
    const std::size_t length = kMarkers + wire_.limits.shortest_head() / sizeof(Marker) + 1;
    markers.reset(static_cast<Marker*>(std::calloc(length, sizeof(Marker))), std::free);
    if (!markers) throw std::bad_alloc();
    std::generate_n(markers.get(), kMarkers,
                    [&, next = serial]() mutable { return Marker::of(next++, wire_.own_rank); });
    first_marker_ = serial;
    markers_ = markers;
  }
  return {markers, markers.get() + (serial - first_marker_)};
}

// A program that relies on buffering would hang if a short send waited for its receiver. But one
// that returns from a copy needs this rank to enter the MPI again, so it waits at first. Each time
// that this is in vain, the next wait is shorter.
Task Outbox::release_short_sends() {
  static std::chrono::milliseconds patience = 1s;
  while (const Transfer* const oldest = short_sends_.front()) {
    const std::uint64_t serial = oldest->descriptor_.serial;
    const auto has_left = [&] {
      return short_sends_.empty() || short_sends_.front()->descriptor_.serial != serial;
    };
    const Deadline deadline(patience);
    co_await Until([&] { return has_left() || deadline.has_passed(); });
    if (has_left()) continue;
    patience = std::max<std::chrono::milliseconds>(patience / 2, 1ms);
    while (Transfer* const next = short_sends_.front()) {
      if (Transfer::copied_bytes_ + next->descriptor_.bytes > kMostCopiedBytes) break;
      Transfer::copied_bytes_ += next->reserved_bytes_ = next->descriptor_.bytes;
      next->release();
    }
  }
}

void Outbox::hear(const Control& control) {
  const auto entry = listening_.find(control.descriptor.serial);
  Transfer* const transfer = entry != listening_.end() ? entry->second : nullptr;
  if (control.kind == Control::Kind::send_chunks || control.kind == Control::Kind::drop) {
    if (transfer != nullptr) transfer->take_answer(control);
  } else if (transfer != nullptr && transfer->is_held()) {
    const bool waits = control.kind == Control::Kind::tell_when_matched;
    transfer->reports_[waits ? 1 : 0] = transfer->report_match(waits);
  } else if (control.kind == Control::Kind::tell_if_matched) {
    // Its send was cancelled, or has been answered.
    control_.tell(Control::Kind::head_matched, control.descriptor.serial);
  }
}

Transfer::Transfer(Outbox& outbox, const Envelope& envelope, Block data, int error)
    : outbox_(outbox) {
  descriptor_.error = error;
  descriptor_.slot = static_cast<std::int8_t>(outbox.free_slot());
  describe(envelope, std::move(data));
}

Transfer::Transfer(Outbox& outbox, const Envelope& envelope, const Block& message,
                   bool is_synchronous)
    : head(outbox.wire_.group()), outbox_(outbox) {
  const Limits& limits = outbox.wire_.limits;
  const int slot = outbox.free_slot();
  const Count length = head_length_for(limits, slot);
  const bool may_wait_for_match = !quirk::kMrecvForgetsAck;
  if (slot != kNoSlot && length <= std::min(limits.longest_head(), message.size())) {
    descriptor_.head = Head::payload;
    descriptor_.slot = static_cast<std::int8_t>(slot);
    descriptor_.has_synchronous_head =
        is_synchronous || (may_wait_for_match && message.size() > kLongestEagerMessage);
    head_data_ = slice(message, 0, length);
    describe(envelope, slice(message, length, message.size()));
  } else {
    descriptor_.head = Head::marker;
    descriptor_.has_synchronous_head = is_synchronous || may_wait_for_match;
    marker_ = outbox.marker_for(outbox.next_serial_);
    head_data_ = bytes_at(address_of(marker_.get()), limits.shortest_head());
    describe(envelope, message);
  }
}

void Transfer::describe(const Envelope& envelope, Block data) {
  data_ = std::move(data);
  descriptor_.serial = outbox_.next_serial_++;
  descriptor_.envelope = envelope;
  descriptor_.bytes = data_.size();
  descriptor_.chunk = narrow(chunk_for(outbox_.wire_.limits, data_));
}

// The slot of a cancelled send stays taken, since some of its chunks may have arrived. Its offer
// still leaves, since that packet counts for the stream's credit and may carry other news.
Transfer::~Transfer() {
  spawn(std::move(offering_), outbox_.wire_.lifetime);
  if (demand_.more) outbox_.listening_.erase(descriptor_.serial);
  copied_bytes_ -= reserved_bytes_;
}

Task Transfer::send(Unsent* unsent) {
  ControlStream& control = outbox_.control_;
  descriptor_.is_pushed = outbox_.try_to_push(descriptor_);
  if (!descriptor_.is_pushed && descriptor_.head == Head::none) descriptor_.slot = kNoSlot;
  if (descriptor_.slot != kNoSlot) outbox_.taken_slots_ |= std::uint64_t{1} << descriptor_.slot;
  if (descriptor_.is_pushed) {
    offering_ = control.offer_now(descriptor_);
    demand_.tag = kFirstSlotTag + descriptor_.slot;
    demand_.bytes = descriptor_.bytes;
    co_await send_chunks(outbox_.wire_, descriptor_, demand_, data_, unsent);
    co_await offering_;
    co_return;
  }
  control.offer(descriptor_);
  demand_.more.emplace(control, ControlStream::Awaited::answer, changed_);
  outbox_.listening_[descriptor_.serial] = this;
  while (!answer_) co_await demand_.more->next();
  if (answer_ == Control::Kind::drop) co_return;
  co_await send_chunks(outbox_.wire_, descriptor_, demand_, data_, unsent);
}

void Transfer::take_answer(const Control& answer) {
  unlink();
  answer_ = answer.kind;
  demand_.tag = answer.tag;
  demand_.bytes = answer.descriptor.bytes;
  if (answer.kind == Control::Kind::drop || demand_.bytes == descriptor_.bytes) {
    demand_.more.reset();
    outbox_.listening_.erase(descriptor_.serial);
  }
  changed_.raise();
}

Task Transfer::await_answer(bool is_eager) {
  if (!is_held() || is_released_) co_return;
  if (is_eager) {
    outbox_.short_sends_.push_back(*this);
    if (outbox_.releasing_.done()) outbox_.releasing_ = outbox_.release_short_sends();
  }
  ControlStream::Interest interest(outbox_.control_, ControlStream::Awaited::answer, changed_);
  while (is_held() && !is_released_) co_await interest.next();
}

void Transfer::release() {
  unlink();
  is_released_ = true;
  changed_.raise();
}

Task Transfer::copy_data() {
  copy_ = Scratch(data_.size());
  co_await gpu::copying(data_, copy_.block());
  if (is_held()) data_ = copy_.block();
}

Task Transfer::report_match(bool waits) {
  if (waits) {
    co_await head.completion();
  } else {
    // The MPI's word of a match has come before the question, but no round may have seen it yet.
    head.hurry();
    co_await Until([polls = 0]() mutable { return ++polls > 2; });
  }
  if (!is_held()) co_return;
  const bool is_matched = head.done() && descriptor_.has_synchronous_head;
  outbox_.control_.tell(is_matched ? Control::Kind::head_matched : Control::Kind::head_unmatched,
                        descriptor_.serial);
}

}  // namespace sluice
