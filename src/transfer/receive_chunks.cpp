#include <algorithm>
#include <list>

#include "mpi/status.hpp"
#include "transfer/chunk.hpp"

namespace sluice {
namespace {

class ChunkReceiver {
 public:
  ChunkReceiver(const Wire& wire, ControlStream& control, const Descriptor& descriptor, int tag,
                Block room, const Unsent* unsent)
      : wire_(wire),
        control_(control),
        descriptor_(descriptor),
        unsent_(unsent),
        tag_(tag),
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
    if (!descriptor_.is_pushed) ask_if_due();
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
  // Half a window at a time, so that the other half keeps the network busy meanwhile.
  void ask_if_due() {
    if (asked_bytes_ == window_.position()) return;
    if (2 * unasked_chunks_ < posted.size() && !window_.is_through()) return;
    asked_bytes_ = window_.position();
    unasked_chunks_ = 0;
    control_.tell(Control::Kind::send_chunks, descriptor_.serial, tag_, asked_bytes_);
  }

  void post(Chunks::Range range) {
    ++unasked_chunks_;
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
  ControlStream& control_;
  const Descriptor& descriptor_;
  const Unsent* unsent_;
  int tag_;
  Block room_;
  ChunkWindow window_;
  Count asked_bytes_ = -1;  // Even a transfer with no chunks waits to be asked.
  std::size_t unasked_chunks_ = 0;
};

}  // namespace

Task store_front_of(const Scratch& copy, Block room, const Unsent* unsent) {
  if (unsent != nullptr) co_await all_sent(*unsent);
  const Count bytes = std::min(copy.block().size(), room.size());
  co_await gpu::copying(slice(copy.block(), 0, bytes), slice(room, 0, bytes));
}

Task receive_chunks(const Wire& wire, ControlStream& control, const Descriptor& descriptor, int tag,
                    Block room, const Unsent* unsent, std::exception_ptr& failure) {
  ChunkReceiver chunks(wire, control, descriptor, tag, std::move(room), unsent);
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
  failure = chunks.failure;
  if (failure || chunks.cut_room.count == 0) co_return;
  co_await store_front_of(chunks.cut_chunk, chunks.cut_room, unsent);
}

}  // namespace sluice
