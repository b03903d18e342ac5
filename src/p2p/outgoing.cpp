#include "p2p/outgoing.hpp"

#include "mpi/failure.hpp"
#include "mpi/quirks.hpp"
#include "mpi/status.hpp"

namespace sluice::p2p {

struct Outgoing::Parts {
  explicit Parts(std::shared_ptr<Communicator> its_communicator)
      : communicator(std::move(its_communicator)) {}

  Pending& head() { return transfer ? transfer->head : whole; }

  const std::shared_ptr<Communicator> communicator;
  const Counted open{communicator->open_sends};
  gpu::Stage staged_head;
  std::optional<View> head_view;
  Pending whole{communicator->channel->request_group()};
  std::optional<Transfer> transfer;
  Task tail;
};

Outgoing::Outgoing(std::shared_ptr<Communicator> communicator, const Departure& departure)
    : departure_(departure), unstarted_(std::make_unique<Parts>(std::move(communicator))) {
  Parts& parts = *unstarted_;
  Communicator& comm = *parts.communicator;
  Block head = departure.data;
  bool is_synchronous = departure.mode == Mode::synchronous;
  if (departure.is_split) {
    const Transfer& transfer = parts.transfer.emplace(
        comm.channel->peer(comm.peer(departure.dest)).outbox,
        Envelope{comm.key, comm.shape.rank, departure.tag}, departure.data, is_synchronous);
    head = transfer.head_data();
    is_synchronous = transfer.descriptor().has_synchronous_head;
  }
  parts.staged_head = gpu::Stage::for_transfer(head);
  parts.staged_head.fetch();
  const View& view = parts.head_view.emplace(head);
  pass_on(parts.head().start(is_synchronous ? real::Issend : real::Isend, view.buffer, view.count,
                             view.type, departure.dest, departure.tag, comm.handle));
}

Outgoing::~Outgoing() = default;

Task Outgoing::complete(MPI_Status& status) {
  std::unique_ptr<Parts> parts = std::move(unstarted_);
  running_ = parts.get();
  // However this ends, the receive may then go on.
  const auto end = [](Outgoing* self) {
    self->running_ = nullptr;
    if (self->departure_.unsent != nullptr) *self->departure_.unsent = {};
  };
  const std::unique_ptr<Outgoing, decltype(end)> ends(this);
  Unsent* const unsent = departure_.unsent;
  Pending& head = parts->head();
  std::optional<Transfer>& transfer = parts->transfer;
  const bool has_marker = transfer && transfer->descriptor().head == Head::marker;
  if (unsent != nullptr) *unsent = {!has_marker, transfer->descriptor().bytes};
  if (!has_marker) head.watch();
  if (transfer) parts->tail = transfer->send(unsent);

  if (!has_marker) {
    co_await head.completion();
    parts->head_view.reset();
    parts->staged_head = {};
    if (unsent != nullptr) unsent->has_head = false;
    pass_on(head.error());
    if (is_cancelled_ && was_cancelled(head.status())) {
      real::Status_set_cancelled(&status, 1);
      co_return;  // The tail is cancelled with its task.
    }
    if (!transfer) co_return;
    Meter::count(transfer->head_data().size());
  }
  if (transfer->is_held() && unsent == nullptr) {
    co_await transfer->await_answer(departure_.mode == Mode::standard &&
                                    departure_.data.size() <= kLongestEagerMessage);
    if (transfer->is_held()) co_await transfer->copy_data();
    if (transfer->is_held()) {
      const Lifetime lifetime = parts->communicator->channel->lifetime;
      co_return spawn(go_on_alone(std::move(parts)), lifetime);
    }
  }
  co_await parts->tail;
  co_await head.completion();
  pass_on(head.error());
}

Task Outgoing::go_on_alone(std::unique_ptr<Parts> parts) {
  const std::unique_ptr<Parts> own = std::move(parts);
  co_await own->tail;
  co_await own->head().completion();
  check(own->head().error());
}

// A marker is never cancelled, since probes count on every one. Where a cancel fails, the Wait
// after it must still return, so the send goes on from a copy. But a synchronous one ends unmatched
// only if the bare MPI might have cancelled it.
void Outgoing::cancel() {
  if (running_ == nullptr) return;
  is_cancelled_ = true;
  std::optional<Transfer>& transfer = running_->transfer;
  Communicator& comm = *running_->communicator;
  const bool is_to_self = comm.peer(departure_.dest) == comm.channel->rank;
  const bool may_end_unmatched = departure_.mode != Mode::synchronous || quirk::kCancelsSends ||
                                 (is_to_self && quirk::kCancelsSendsToSelf);
  if (transfer && may_end_unmatched) transfer->release();
  if (!transfer || transfer->descriptor().head != Head::marker) running_->head().cancel();
}

}  // namespace sluice::p2p
