#include "p2p/incoming.hpp"

#include "datatype/view.hpp"
#include "mpi/status.hpp"
#include "transfer/stream.hpp"

namespace sluice::p2p {

Incoming::Incoming(Communicator& communicator, Block room, int source, int tag)
    : communicator_(communicator),
      room_(std::move(room)),
      listener_(std::make_unique<Listener>(communicator.channel->offers,
                                           Envelope{communicator.key, source, tag})) {
  const View head(head_room());
  pass_on(head_.start(real::Irecv, head.buffer, head.count, head.type, source, tag,
                      communicator.handle));
}

Incoming::Incoming(MatchedHead matched, Block room, MPI_Message* message)
    : communicator_(*matched.communicator),
      room_(std::move(room)),
      listener_(std::move(matched.listener)) {
  const View head(head_room());
  pass_on(head_.start(real::Imrecv, head.buffer, head.count, head.type, message));
}

Task Incoming::complete(MPI_Status& status) {
  std::unique_ptr<Listener> listener = std::move(listener_);
  co_await head_.completion();
  status = head_.status();
  const Count limit = communicator_.limit();
  if (was_cancelled(status) || bytes_in(status) < limit) co_return;

  std::uint64_t mark = 0;
  const Block first_word = slice(room_, 0, sizeof mark);
  pack(first_word, &mark);
  Channel& channel = *communicator_.channel;
  const Envelope envelope{communicator_.key, status.MPI_SOURCE, status.MPI_TAG};
  co_await Until([&] { return channel.offers.first_with_mark(envelope, mark) != nullptr; });
  const Offer offer = channel.offers.take(*channel.offers.first_with_mark(envelope, mark));
  listener.reset();

  if (offer.notice.first_word != mark) unpack(&offer.notice.first_word, first_word);
  co_await accept(channel, offer, slice(room_, limit, room_.size()));
  const Count length = limit + offer.notice.bytes;
  set_bytes(status, std::min(length, room_.size()));
  if (length > room_.size()) throw truncation(length, room_.size());
}

}  // namespace sluice::p2p
