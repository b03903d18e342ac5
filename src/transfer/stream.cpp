#include "transfer/stream.hpp"

#include <deque>

#include "datatype/view.hpp"

namespace sluice {
namespace {

// Above this many requests, each stream makes do with one: MPICH aborts near 262,000.
constexpr std::size_t kCrowded = 4096;

// Enough chunks to hide a round trip, but few enough bytes for an MPI that packs each of them.
Count window_for(Count chunk) { return std::clamp<Count>(16 * kMiB / chunk, 2, 64); }

// Calls post(request, chunk, whether it closes a window) for each chunk.
template <class Post>
Task pump(Block data, Count chunk, Post post) {
  const Count depth = window_for(chunk);
  std::deque<Pending> window;
  for (const Chunks::Range range : Chunks(data.size(), chunk)) {
    while (!window.empty() && (std::ssize(window) >= depth || Pending::in_flight() > kCrowded)) {
      co_await window.front().completion();
      window.pop_front();
    }
    const bool closes_window = (range.first / chunk + 1) % depth == 0;
    check(post(window.emplace_back(), View(slice(data, range.first, range.last)), closes_window));
  }
  for (const Pending& request : window) co_await request.completion();
}

int reserve_stream_tag(Channel& channel) {
  do {
    channel.last_stream_tag = channel.last_stream_tag % kLastStreamTag + 1;
  } while (!channel.stream_tags.insert(channel.last_stream_tag).second);
  return channel.last_stream_tag;
}

}  // namespace

Proposal::Proposal(Channel& channel, int peer, const Notice& offer)
    : channel_(channel),
      peer_(peer),
      offer_(offer),
      replies(channel.open_offers[++channel.offers_made]) {
  offer_.id = channel.offers_made;
  tell(Notice::Kind::offer);
}

Proposal::~Proposal() { channel_.open_offers.erase(offer_.id); }

void Proposal::tell(Notice::Kind kind) {
  offer_.kind = kind;
  channel_.post(peer_, offer_);
}

Task Proposal::send(const Block& data) {
  const int tag = narrow(replies.answer->stream_tag);
  // Eager chunks complete unreceived, so one synchronous chunk a window holds the sender back.
  const auto post = [this, tag](Pending& request, const View& chunk, bool closes_window) {
    return request.start(closes_window ? real::Issend : real::Isend, chunk.buffer, chunk.count,
                         chunk.type, peer_, tag, channel_.comm);
  };
  return pump(slice(data, 0, replies.answer->bytes), channel_.limits.chunk(Work::transfer), post);
}

Task accept(Channel& channel, Offer offer, Block room, int error) {
  co_await Until([&] { return channel.stream_tags.size() < kLastStreamTag; });
  const int tag = reserve_stream_tag(channel);
  const auto post = [&](Pending& request, const View& chunk, bool /*closes_window*/) {
    return request.start(real::Irecv, chunk.buffer, chunk.count, chunk.type, offer.sender, tag,
                         channel.comm);
  };
  const Count bytes = std::min(offer.notice.bytes, room.size());
  const Task chunks = pump(slice(room, 0, bytes), channel.limits.chunk(Work::transfer), post);
  channel.post(offer.sender, {.kind = Notice::Kind::accept,
                              .error = error,
                              .id = offer.notice.id,
                              .bytes = bytes,
                              .stream_tag = tag});
  co_await Until([&] { return chunks.done(); });
  channel.stream_tags.erase(tag);
  chunks.rethrow_error();
}

Failure truncation(Count bytes, Count room) {
  return {MPI_ERR_TRUNCATE, text("a message of ", bytes, " bytes was truncated to the ", room,
                                 " that the receive has room for. Pass a larger buffer.")};
}

Task Route::send(int peer, Block data, int tag) const {
  if (outcome_.error != MPI_SUCCESS) data = {};
  const Notice offer{
      .error = outcome_.error, .envelope = {context_, channel_.rank, tag}, .bytes = data.size()};
  Proposal proposal(channel_, peer, offer);
  co_await Until([&] { return proposal.replies.answer.has_value(); });
  // Truncation is the receiver's error alone.
  if (proposal.replies.answer->error != MPI_ERR_TRUNCATE) note_failure_of(*proposal.replies.answer);
  co_await proposal.send(data);
}

Task Route::receive(int peer, Block room, int tag) const {
  const Envelope envelope{context_, peer, tag};
  co_await Until([&] { return channel_.offers.first_with_mark(envelope, 0) != nullptr; });
  const Offer offer = channel_.offers.take(*channel_.offers.first_with_mark(envelope, 0));
  const int own_error = outcome_.error;
  if (own_error != MPI_SUCCESS) room = {};
  note_failure_of(offer.notice);
  if (outcome_.error == MPI_SUCCESS && offer.notice.bytes > room.size()) {
    outcome_ = truncation(offer.notice.bytes, room.size());
  }
  co_await accept(channel_, offer, room, own_error);
}

Task Route::exchange(int dest, Block data, int source, Block room) const {
  const Task receiving = receive(source, std::move(room));
  co_await send(dest, std::move(data));
  co_await receiving;
}

void Route::note_failure_of(const Notice& notice) const {
  // The rank where it began has explained it.
  if (outcome_.error == MPI_SUCCESS) outcome_ = {notice.error, ""};
}

}  // namespace sluice
