#include "p2p/incoming.hpp"

#include "mpi/status.hpp"
#include "p2p/truncation.hpp"
#include "transfer/chunk.hpp"
#include "transfer/route.hpp"

namespace sluice::p2p {

void Incoming::listen(int source, int tag) {
  listener_ = std::make_unique<Listener>(Envelope{communicator_.key, source, tag});
}

void Incoming::post(int source, int tag) {
  listen(source, tag);
  const View& head = head_room();
  // MPICH 3 may report a truncation here already. It still gives a request, which reports it too.
  const auto receive = [&](MPI_Request* request) {
    const int result =
        real::Irecv(head.buffer, head.count, head.type, source, tag, communicator_.handle, request);
    return class_of(result) == MPI_ERR_TRUNCATE ? MPI_SUCCESS : result;
  };
  pass_on(head_.start(receive));
}

void Incoming::post(std::shared_ptr<Offer> offer, MPI_Message* message) {
  offer_ = std::move(offer);
  const View& head = head_room();
  pass_on(head_.start(real::Imrecv, head.buffer, head.count, head.type, message));
}

void Incoming::receive(int source, int tag) {
  std::optional<Lock> lock(std::in_place);
  const View& head = head_room();
  listen(source, tag);
  lock.reset();
  arrival_error_ = unswallowed(real::Recv, head.buffer, head.count, head.type, source, tag,
                               communicator_.handle, &arrived_.emplace());
}

void Incoming::adopt(const MPI_Status& head) {
  listen(head.MPI_SOURCE, head.MPI_TAG);
  head_room_ = room_;
  arrived_ = head;
}

const View& Incoming::head_room() {
  const Limits& limits = communicator_.limits();
  const Count longest = offer_ ? payload_in_head(limits, offer_->descriptor) : limits.shared_limit;
  head_room_ = slice(room_, 0, std::min(room_.size(), longest));
  if (!offer_ && limits.is_head(head_room_.size())) {
    // Some MPIs report a truncated message as one that filled the room, which here would pass for
    // another transfer's head. With one more byte it cannot.
    wider_room_ = Scratch(head_room_.size() + 1);
    return head_view_.emplace(head_room_ = wider_room_.block());
  }
  staged_head_ = unsent_ != nullptr ? gpu::Stage::replacing(head_room_)
                                    : gpu::Stage::for_transfer(
                                          head_room_, gpu::path_for(head_room_.size(), limits));
  return head_view_.emplace(head_room_);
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
  pass_on(noting_truncation(arrived_ ? arrival_error_ : head_.error()));
  if (is_cancelled_ && was_cancelled(status)) co_return;
  const Limits& limits = communicator_.limits();
  Count head = bytes_in(status);
  if (offer) {
    status.MPI_SOURCE = offer->descriptor.envelope.source;
    status.MPI_TAG = offer->descriptor.envelope.tag;
  } else if (limits.is_head(head)) {
    co_await inbox_for(communicator_, status)
        .claim(envelope_of(communicator_, status), head, head_room_, offer);
    head = payload_in_head(limits, offer->descriptor);
  }
  listener.reset();
  // A failed copy must not leave the sender waiting.
  std::exception_ptr failure;
  if (unsent_ == nullptr) attempt(failure, [&] { std::exchange(stage, {}).store(head); });
  const Count length = offer ? offer->length() : head;
  if (offer) {
    Meter::count(head);
    const Count end = failure ? head : room_.size();
    co_await offer->receive(slice(room_, head, end), unsent_);
    set_bytes(status, std::min(length, room_.size()));
  }
  if (unsent_ != nullptr) {
    co_await all_sent(*unsent_);
    stage.store(head);
  }
  if (wider_room_.data() != nullptr) {
    co_await store_front_of(wider_room_, slice(room_, 0, std::min(head, room_.size())), unsent_);
  }
  if (failure) std::rethrow_exception(failure);
  if (length > room_.size()) throw truncation(length, room_.size());
}

}  // namespace sluice::p2p
