#include "transfer/stream.hpp"

#include <deque>
#include <list>

#include "datatype/view.hpp"
#include "gpu/stage.hpp"
#include "log/say.hpp"
#include "mpi/status.hpp"

namespace sluice {
namespace {

// Above this many requests, each stream makes do with one: MPICH aborts near 262,000.
constexpr std::size_t kCrowded = 4096;

// Small enough that the first and last copy, which overlap nothing, are a small part of a message.
constexpr Count kStagedChunk = 2 * kMiB;

int chunk_for(const Channel& channel, const Block& data) {
  const bool is_on_device = gpu::is_on_device(data);
  const bool is_staged = is_on_device && gpu::stages(gpu::Path::ordinary);
  return narrow(std::min(channel.limits.chunk(Work::transfer, is_on_device),
                         is_staged ? kStagedChunk : kHuge));
}

// The chunks in flight.
class ChunkWindow {
 public:
  // Enough to hide a round trip, but few enough bytes for an MPI that packs each chunk.
  static constexpr Count kBytes = 16 * kMiB;

  explicit ChunkWindow(Count chunk, Count bytes = kBytes)
      : depth_(std::clamp<Count>(bytes / chunk, 2, 64)) {}

  [[nodiscard]] bool is_closed_by_next() const { return (added_ + 1) % depth_ == 0; }

  Task make_room() {
    while (!chunks_.empty() && (std::ssize(chunks_) >= depth_ || Pending::in_flight() > kCrowded ||
                                gpu::pool_is_overdrawn())) {
      co_await chunks_.front();
      chunks_.pop_front();
    }
  }

  void add(Task chunk) {
    chunks_.push_back(std::move(chunk));
    ++added_;
  }

  Task drain() const {
    for (const Task& chunk : chunks_) co_await chunk;
  }

 private:
  Count depth_;
  Count added_ = 0;
  std::deque<Task> chunks_;
};

Task send_chunk(const Channel& channel, int peer, int tag, Block data,
                [[maybe_unused]] gpu::Stage stage, bool is_synchronous) {
  const View view(data);
  Pending request;
  check(request.start(is_synchronous ? real::Issend : real::Isend, view.buffer, view.count,
                      view.type, peer, tag, channel.comm));
  co_await request.completion();
  Meter::count(data.size());
}

// A failed copy is only noted, so that the stream goes on and the other end is not left waiting.
Task copy_chunk(const gpu::Stage& stage, gpu::Direction direction, std::exception_ptr& failure) {
  if (failure) co_return;
  try {
    direction == gpu::Direction::to_host ? stage.start_fetch() : stage.start_store();
    co_await Until([&] { return stage.is_settled(); });
    stage.wait();
  } catch (const Failure&) {
    failure = std::current_exception();
  }
}

// A chunk that is about to be sent, perhaps still on its way out of the GPU.
struct Outbound : Immovable {
  Outbound(Block chunk, std::exception_ptr& failure)
      : data(std::move(chunk)), stage(failure ? gpu::Stage() : gpu::Stage::for_transfer(data)) {
    if (stage) fetching = copy_chunk(stage, gpu::Direction::to_host, failure);
  }

  Block data;
  gpu::Stage stage;
  Task fetching;
};

// The receiver's error may end the job before the sender's own call gets to explain.
void name_cause_first(const std::exception_ptr& failure) {
  static bool has_named = false;
  if (std::exchange(has_named, true)) return;
  try {
    std::rethrow_exception(failure);
  } catch (const Failure& cause) {
    say(text("a message is cut short: ", cause.explanation));
  }
}

struct Mishaps {
  std::exception_ptr own;
  bool at_sender = false;
};

Task receive_chunk(const Channel& channel, int peer, int tag, Block room, Mishaps& mishaps) {
  const gpu::Stage stage = gpu::Stage::for_transfer(room);
  const View view(room);
  Pending request;
  check(request.start(real::Irecv, view.buffer, view.count, view.type, peer, tag, channel.comm));
  co_await request.completion();
  Meter::count(room.size());
  if (bytes_in(request.status()) == 0) mishaps.at_sender = true;
  if (stage && !mishaps.at_sender) {
    co_await copy_chunk(stage, gpu::Direction::to_device, mishaps.own);
  }
}

Task receive_chunks(const Channel& channel, int peer, int tag, Block room, Count chunk) {
  Mishaps mishaps;
  ChunkWindow window(chunk);
  for (const Chunks::Range range : Chunks(room.size(), chunk)) {
    co_await window.make_room();
    window.add(receive_chunk(channel, peer, tag, slice(room, range.first, range.last), mishaps));
  }
  co_await window.drain();
  if (mishaps.own) std::rethrow_exception(mishaps.own);
  if (!mishaps.at_sender) co_return;
  throw Failure{MPI_ERR_OTHER,
                "the sender could not copy the data out of its GPU, and has said why."};
}

int reserve_stream_tag(Channel& channel) {
  do {
    channel.last_stream_tag = channel.last_stream_tag % kLastStreamTag + 1;
  } while (!channel.stream_tags.insert(channel.last_stream_tag).second);
  return channel.last_stream_tag;
}

}  // namespace

Proposal::Proposal(Channel& channel, int peer, const Notice& offer, Block offered)
    : channel_(channel),
      peer_(peer),
      offer_(offer),
      data(std::move(offered)),
      replies(channel.open_offers[++channel.offers_made]) {
  offer_.bytes = data.size();
  offer_.chunk = chunk_for(channel, data);
  offer_.id = channel.offers_made;
  tell(Notice::Kind::offer);
}

Proposal::~Proposal() { channel_.open_offers.erase(offer_.id); }

void Proposal::tell(Notice::Kind kind) {
  offer_.kind = kind;
  channel_.post(peer_, offer_);
}

Task Proposal::send() {
  const Notice answer = *replies.answer;
  std::exception_ptr failure;
  // What needs no copy is offered further ahead, so that the receiver can go on fetching chunks
  // while this rank is busy with those of its own receives.
  const bool is_copied = !data.is_dense() || gpu::must_stage(data, gpu::Path::ordinary);
  ChunkWindow window(answer.chunk, (is_copied ? 1 : 3) * ChunkWindow::kBytes);
  std::list<Outbound> unsent;
  for (const Chunks::Range range : Chunks(answer.bytes, answer.chunk)) {
    co_await window.make_room();
    Outbound& newest = unsent.emplace_back(slice(data, range.first, range.last), failure);
    // A staged chunk leaves once the next one's copy has begun, so that the GPU is never idle.
    const std::size_t held_back = newest.stage && range.last < answer.bytes ? 1 : 0;
    for (; unsent.size() > held_back; unsent.pop_front()) {
      Outbound& chunk = unsent.front();
      co_await chunk.fetching;
      if (failure) {
        name_cause_first(failure);
        chunk.data = {};  // Which tells the receiver.
      }
      // Eager chunks complete unreceived, so one synchronous chunk a window holds the sender back.
      window.add(send_chunk(channel_, peer_, answer.stream_tag, std::move(chunk.data),
                            std::move(chunk.stage), window.is_closed_by_next()));
    }
  }
  co_await window.drain();
  if (failure) std::rethrow_exception(failure);
}

Task accept(Channel& channel, Offer offer, Block room, int error) {
  co_await Until([&] { return channel.stream_tags.size() < kLastStreamTag; });
  const Count bytes = std::min(offer.notice.bytes, room.size());
  room = slice(room, 0, bytes);
  const int chunk = std::min(offer.notice.chunk, chunk_for(channel, room));
  const int tag = reserve_stream_tag(channel);
  const Task chunks = receive_chunks(channel, offer.sender, tag, room, chunk);
  channel.post(offer.sender, {.kind = Notice::Kind::accept,
                              .error = error,
                              .id = offer.notice.id,
                              .bytes = bytes,
                              .stream_tag = tag,
                              .chunk = chunk});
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
  const Notice offer{.error = outcome_.error, .envelope = {context_, channel_.rank, tag}};
  Proposal proposal(channel_, peer, offer, std::move(data));
  co_await Until([&] { return proposal.replies.answer.has_value(); });
  // Truncation is the receiver's error alone.
  if (proposal.replies.answer->error != MPI_ERR_TRUNCATE) note_failure_of(*proposal.replies.answer);
  co_await proposal.send();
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
