#include "transfer/inbox.hpp"

#include <algorithm>

#include "mpi/status.hpp"
#include "transfer/chunk.hpp"

namespace sluice {
namespace {

class ChunkReceiver {
 public:
  ChunkReceiver(const Wire& wire, const Descriptor& descriptor, Block room, const Unsent* unsent)
      : wire_(wire),
        unsent_(unsent),
        tag_(wire.tag_of(descriptor.serial)),
        room_(std::move(room)),
        window_(descriptor, !room_.is_dense() || room_.size() < descriptor.bytes ||
                                gpu::must_stage(room_, gpu::Path::host_only)) {}

  // Does all that needs no waiting.
  void advance() {
    while (!posted.empty() && posted.front().request.done()) take_in(posted.front());
    for (; !storing.empty() && is_stored(storing.front()); storing.pop_front()) {
      attempt(failure, [&] { storing.front().stage.wait(); });
    }
    // The other end may receive nothing until its send is through, so held chunks stop no others.
    while (window_.has_room(posted.size()) &&
           (storing.empty() || storing.front().is_held || !gpu::pool_is_overdrawn())) {
      post(window_.next());
    }
  }

  struct Arrival : Chunk {
    using Chunk::Chunk;

    Scratch overflow;  // Open MPI may overrun a receive that it has to truncate.
    Count room_after = 0;
    bool is_held = false;  // Until what it replaces has been sent.
  };

  bool is_stored(Arrival& chunk) {
    if (chunk.is_held && unsent_->lies_within_last(chunk.room_after)) {
      chunk.is_held = false;
      attempt(failure, [&] { chunk.stage.start_store(); });
    }
    return !chunk.is_held && chunk.stage.is_settled();
  }

  std::list<Arrival> posted;
  std::list<Arrival> storing;  // Into the GPU.
  std::exception_ptr failure;

  // The chunk in which the room ends, and the part of the room that it is for.
  Scratch cut_chunk;
  Block cut_room;

 private:
  void post(Chunks::Range range) {
    Arrival& chunk =
        posted.emplace_back(wire_, slice(room_, range.first, std::min(range.last, room_.size())));
    if (range.last > room_.size()) {
      Scratch& overflow = chunk.data.count != 0 ? cut_chunk : chunk.overflow;
      overflow = Scratch(range.last - range.first);
      if (chunk.data.count != 0) cut_room = chunk.data;
      chunk.data = overflow.block();
    } else if (unsent_ != nullptr) {
      chunk.stage = gpu::Stage::replacing(chunk.data);
      chunk.room_after = room_.size() - range.last;
      chunk.is_held = true;
    } else {
      chunk.stage_if_needed(wire_);
    }
    chunk.post(real::Irecv, wire_, tag_);
    if (window_.is_short()) chunk.request.watch();
  }

  void take_in(Arrival& chunk) {
    check(chunk.request.error());
    Meter::count(chunk.data.size());
    attempt(failure, [&] {
      if (bytes_in(chunk.request.status()) == 0) {
        throw Failure{MPI_ERR_OTHER,
                      "the sender could not copy the data out of its GPU, and has said why."};
      }
      if (!chunk.is_held) chunk.stage.start_store();
    });
    storing.splice(storing.end(), posted, posted.begin());
  }

  const Wire& wire_;
  const Unsent* unsent_;
  int tag_;
  Block room_;
  ChunkWindow window_;
};

Task store_front_of(const Scratch& copy, Block room, const Unsent* unsent) {
  if (unsent != nullptr) co_await all_sent(*unsent);
  const Count bytes = std::min(copy.block().size(), room.size());
  co_await gpu::copying(slice(copy.block(), 0, bytes), slice(room, 0, bytes));
}

}  // namespace

Task Offer::receive(Block room, const Unsent* unsent) {
  if (!is_started_) return receive_chunks(std::move(room), unsent);
  return [](Offer& self, Block its_room, const Unsent* its_unsent) -> Task {
    while (self.is_linked()) co_await self.drained.next();
    co_await store_front_of(self.copy_, std::move(its_room), its_unsent);
  }(*this, std::move(room), unsent);
}

Task Offer::receive_chunks(Block room, const Unsent* unsent) {
  is_started_ = true;
  // Also when the task fails or is abandoned.
  const auto release_tag = [](Offer* offer) {
    offer->unlink();
    offer->drained.raise();
  };
  const std::unique_ptr<Offer, decltype(release_tag)> holds_tag(this);
  ChunkReceiver chunks(wire_, descriptor, std::move(room), unsent);
  for (chunks.advance(); !chunks.posted.empty() || !chunks.storing.empty(); chunks.advance()) {
    if (chunks.storing.empty()) {
      co_await chunks.posted.front().request.completion();
      continue;
    }
    if (!chunks.posted.empty()) chunks.posted.front().request.watch();
    co_await Until([&] {
      return chunks.is_stored(chunks.storing.front()) ||
             (!chunks.posted.empty() && chunks.posted.front().request.done());
    });
  }
  if (chunks.failure) std::rethrow_exception(chunks.failure);
  if (chunks.cut_room.count != 0) {
    co_await store_front_of(chunks.cut_chunk, chunks.cut_room, unsent);
  }
}

Task Offer::drain(std::shared_ptr<Offer> self) {
  co_await self->receive_chunks(self->copy_.block());
}

void Offer::discard() {
  if (!is_started_) spawn(drain(shared_from_this()), lifetime_);
}

void Offer::buffer() {
  if (is_started_) return;
  copy_ = Scratch(descriptor.bytes);
  spawn(drain(shared_from_this()), lifetime_);
}

const Offer* Inbox::find(const Envelope& envelope, Count head) const {
  const auto queue = queues_.find(envelope);
  if (queue == queues_.end()) return nullptr;
  for (const auto& offer : queue->second.offers) {
    if (offer->descriptor.head == head) return offer.get();
  }
  return nullptr;
}

std::shared_ptr<Offer> Inbox::take(const Envelope& envelope, Count head) {
  const Offer* const wanted = find(envelope, head);
  if (wanted == nullptr) return nullptr;
  const auto queue = queues_.find(envelope);
  auto& offers = queue->second.offers;
  for (; offers.front().get() != wanted; offers.pop_front()) offers.front()->discard();
  std::shared_ptr<Offer> taken = std::move(offers.front());
  offers.pop_front();
  if (offers.empty() && queue->second.waiting == 0) queues_.erase(queue);
  return taken;
}

Signal::Wait Inbox::next_offer(const Envelope& envelope) {
  check(error_);
  Queue& queue = queues_[envelope];
  ++queue.waiting;
  post_reads(++waiting_);
  return queue.grown.next();
}

void Inbox::read_more() {
  check(error_);
  post_reads(1);
}

std::vector<std::shared_ptr<Offer>> Inbox::first_offers() const {
  std::vector<std::shared_ptr<Offer>> found;
  for (const auto& [envelope, queue] : queues_) {
    if (!queue.offers.empty()) found.push_back(queue.offers.front());
  }
  return found;
}

bool Inbox::is_receiving() const {
  const Offer* offer = undrained_.front();
  while (offer != nullptr && !offer->is_started()) offer = undrained_.after(*offer);
  return offer != nullptr;
}

// Each waiting task is sure to get a descriptor, so none of these is left over.
void Inbox::post_reads(std::size_t wanted) {
  constexpr std::size_t kMostReads = 16;
  while (reads_.size() < std::min(wanted, kMostReads)) {
    Read& read = reads_.emplace_back(wire_);
    check(read.request.start(real::Irecv, &read.descriptor, narrow(sizeof read.descriptor),
                             MPI_BYTE, wire_.peer, kDescriptorTag, wire_.comm));
    read.request.watch();
    read_posted_.raise();
  }
}

Task Inbox::file_descriptors() {
  try {
    for (;; post_reads(waiting_)) {
      while (reads_.empty()) co_await read_posted_.next();
      co_await reads_.front().request.completion();
      check(reads_.front().request.error());
      const Descriptor& descriptor = reads_.front().descriptor;
      // The sender is through with that transfer, so what is left of it is in this rank's MPI.
      while (Offer* const old = wire_.holder_of_tag(undrained_, descriptor.serial)) {
        old->buffer();
        if (old->is_linked()) co_await old->drained.next();
      }
      Queue& queue = queues_[descriptor.envelope];
      undrained_.push_back(
          *queue.offers.emplace_back(std::make_shared<Offer>(wire_, lifetime_, descriptor)));
      reads_.pop_front();
      waiting_ -= std::exchange(queue.waiting, 0);
      queue.grown.raise();
    }
  } catch (const Failure& failure) {
    error_ = failure.error;
  } catch (const std::bad_alloc&) {
    error_ = MPI_ERR_NO_MEM;
  }
  for (auto& [envelope, queue] : queues_) queue.grown.raise();
}

}  // namespace sluice
