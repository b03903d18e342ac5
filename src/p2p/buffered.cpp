#include "p2p/buffered.hpp"

#include "mpi/failure.hpp"

namespace sluice::p2p {
namespace {

struct BufferedSend : Link {
  BufferedSend(std::shared_ptr<Communicator> its_communicator, Departure departure,
               Scratch its_copy)
      : communicator(its_communicator.get()), copy(std::move(its_copy)) {
    departure.data = copy.block();
    outgoing.emplace(std::move(its_communicator), departure);
  }

  static List<BufferedSend>& pending() { return immortal<List<BufferedSend>>(); }

  static Task run(std::unique_ptr<BufferedSend> self) {
    pending().push_back(*self);
    MPI_Status status{};
    try {
      co_await self->outgoing->complete(status);
    } catch (const Reported&) {
      // The error handler has heard of it, and no call is left to return it.
    }
    self->unlink();
    self->done.raise();
  }

  static inline std::uint64_t made = 0;

  const std::uint64_t number = made++;
  const Communicator* communicator;
  Scratch copy;
  std::optional<Outgoing> outgoing;
  Signal done;
};

}  // namespace

void send_buffered(std::shared_ptr<Communicator> communicator, Departure departure, Scratch copy) {
  const Lifetime lifetime = communicator->channel->lifetime;
  spawn(BufferedSend::run(std::make_unique<BufferedSend>(std::move(communicator),
                                                         std::move(departure), std::move(copy))),
        lifetime);
}

Task buffered_sends_done(const Communicator* communicator) {
  const std::uint64_t made = BufferedSend::made;
  const List<BufferedSend>& pending = BufferedSend::pending();
  for (BufferedSend* send = pending.front(); send != nullptr && send->number < made;) {
    if (communicator == nullptr || send->communicator == communicator) {
      co_await send->done.next();
      send = pending.front();
    } else {
      send = pending.after(*send);
    }
  }
}

}  // namespace sluice::p2p
