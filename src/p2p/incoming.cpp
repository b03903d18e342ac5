#include "p2p/incoming.hpp"

#include "mpi/status.hpp"
#include "p2p/truncation.hpp"
#include "transfer/route.hpp"

namespace sluice::p2p {

Incoming::Incoming(Communicator& communicator, Block room, int source, int tag,
                   const Unsent* unsent)
    : communicator_(communicator),
      room_(std::move(room)),
      unsent_(unsent),
      listener_(std::make_unique<Listener>(Envelope{communicator.key, source, tag})) {
  const View& head = head_room();
  pass_on(head_.start(real::Irecv, head.buffer, head.count, head.type, source, tag,
                      communicator.handle));
}

Incoming::Incoming(Communicator& communicator, Block room, std::shared_ptr<Offer> offer,
                   MPI_Message* message)
    : communicator_(communicator), room_(std::move(room)), offer_(std::move(offer)) {
  const View& head = head_room();
  pass_on(head_.start(real::Imrecv, head.buffer, head.count, head.type, message));
}

Incoming::Incoming(Communicator& communicator, Block room, const MPI_Status& head)
    : communicator_(communicator),
      room_(std::move(room)),
      listener_(std::make_unique<Listener>(envelope_of(communicator, head))),
      arrived_(head) {}

const View& Incoming::head_room() {
  const Limits& limits = communicator_.limits();
  Block head = slice(
      room_, 0, std::min(room_.size(), offer_ ? offer_->descriptor.head : limits.shared_limit));
  staged_head_ = unsent_ != nullptr
                     ? gpu::Stage::replacing(head)
                     : gpu::Stage::for_transfer(head, gpu::path_for(head.size(), limits));
  return head_view_.emplace(head);
}

void Incoming::cancel() {
  is_cancelled_ = true;
  head_.cancel();
}

Task Incoming::complete(MPI_Status& status) {
  // Locals, so that they go with the task, under the Lock.
  std::unique_ptr<Listener> listener = std::move(listener_);
  std::shared_ptr<Offer> offer = std::move(offer_);
  gpu::Stage stage = std::move(staged_head_);
  co_await head_.completion();
  head_view_.reset();
  status = arrived_.value_or(head_.status());
  pass_on(noting_truncation(head_.error()));
  if (is_cancelled_ && was_cancelled(status)) co_return;
  const Count head = bytes_in(status);
  const bool has_tail = communicator_.limits().is_head(head);
  // A failed copy must not leave the tail to the next receive.
  std::exception_ptr failure;
  if (unsent_ == nullptr) attempt(failure, [&] { std::exchange(stage, {}).store(head); });

  if (has_tail && !offer) {
    const Envelope envelope = envelope_of(communicator_, status);
    while (Listener* const earlier = listener->earlier_for(envelope)) co_await earlier->gone.next();
    Inbox& inbox = inbox_for(communicator_, status);
    while (!(offer = inbox.take(envelope, head))) co_await inbox.next_offer(envelope);
  }
  listener.reset();
  const Count length = head + (has_tail ? offer->descriptor.bytes : 0);
  if (has_tail) {
    Meter::count(head);
    const Count end = failure ? head : room_.size();
    co_await offer->receive(slice(room_, head, end), unsent_);
    set_bytes(status, std::min(length, room_.size()));
  }
  if (unsent_ != nullptr) {
    co_await all_sent(*unsent_);
    stage.store(head);
  }
  if (failure) std::rethrow_exception(failure);
  if (length > room_.size()) throw truncation(length, room_.size());
}

}  // namespace sluice::p2p
