#include "p2p/incoming.hpp"

#include <unordered_map>

#include "mpi/status.hpp"
#include "transfer/stream.hpp"

namespace sluice::p2p {
namespace {

struct Arrivals {
  int pending = 0;
  bool have_overlapped = false;
};

auto& arrivals() { return immortal<std::unordered_map<Count, Arrivals>>(); }

}  // namespace

Landing::Landing(const Block& room) : address_(first_leaf(room).offset) {
  Arrivals& here = arrivals()[address_];
  here.have_overlapped = ++here.pending > 1;
}

Landing::~Landing() {
  if (--arrivals()[address_].pending == 0) arrivals().erase(address_);
}

bool Landing::is_shared() const { return arrivals()[address_].have_overlapped; }

Incoming::Incoming(Communicator& communicator, Block room, int source, int tag)
    : communicator_(communicator),
      room_(std::move(room)),
      listener_(std::make_unique<Listener>(communicator.channel->offers,
                                           Envelope{communicator.key, source, tag})) {
  const View& head = head_room();
  pass_on(head_.start(real::Irecv, head.buffer, head.count, head.type, source, tag,
                      communicator.handle));
}

Incoming::Incoming(MatchedHead matched, Block room, MPI_Message* message)
    : communicator_(*matched.communicator),
      room_(std::move(room)),
      listener_(std::move(matched.listener)) {
  const View& head = head_room();
  pass_on(head_.start(real::Imrecv, head.buffer, head.count, head.type, message));
}

const View& Incoming::head_room() {
  Block head = slice(room_, 0, communicator_.limit());
  staged_head_ = gpu::Stage::for_transfer(head);
  head_view_ = std::make_unique<View>(head);
  return *head_view_;
}

void Incoming::cancel() {
  is_cancelled_ = true;
  head_.cancel();
}

Task Incoming::complete(MPI_Status& status) {
  std::unique_ptr<Listener> listener = std::move(listener_);
  std::unique_ptr<Landing> landing = std::move(landing_);
  const gpu::Stage stage = std::move(staged_head_);
  co_await Until([this] { return head_.done(); });
  head_view_.reset();
  pass_on(head_.error());
  status = head_.status();
  if (is_cancelled_ && was_cancelled(status)) co_return;
  stage.store(bytes_in(status));
  const Count limit = communicator_.limit();
  if (bytes_in(status) < limit) co_return;

  std::uint64_t mark = 0;
  const Block first_word = slice(room_, 0, sizeof mark);
  gpu::pack(stage ? slice(stage.host(), 0, sizeof mark) : first_word, &mark);
  Channel& channel = *communicator_.channel;
  const Envelope envelope{communicator_.key, status.MPI_SOURCE, status.MPI_TAG};
  const auto own_offer = [&] {
    return landing->is_shared() ? channel.offers.next_for(*listener, envelope)
                                : channel.offers.first_with_mark(envelope, mark);
  };
  co_await Until([&] { return own_offer() != nullptr; });
  const Offer offer = channel.offers.take(*own_offer());
  listener.reset();
  landing.reset();
  Meter::expect(limit + offer.notice.bytes);
  Meter::count(limit);

  if (offer.notice.first_word != mark) gpu::unpack(&offer.notice.first_word, first_word);
  co_await accept(channel, offer, slice(room_, limit, room_.size()));
  const Count length = limit + offer.notice.bytes;
  set_bytes(status, std::min(length, room_.size()));
  if (length > room_.size()) throw truncation(length, room_.size());
}

}  // namespace sluice::p2p
