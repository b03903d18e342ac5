#include "p2p/outgoing.hpp"

#include <array>

#include "mpi/failure.hpp"
#include "mpi/status.hpp"

namespace sluice::p2p {
namespace {

int buffered_sends = 0;

class Counted : Immovable {
 public:
  explicit Counted(int& count) : count_(++count) {}
  ~Counted() { --count_; }

 private:
  int& count_;
};

// Successive heads with one envelope differ in length. So if one is cancelled, or truncated by a
// receive that Sluice never saw, the next does not take its tail.
Count next_head_length(const Communicator& communicator, const Departure& departure) {
  static constinit std::array<std::uint8_t, 1 << 16> last_choices{};
  const Limits& limits = communicator.limits();
  const Count longest = std::min(limits.longest_head(), departure.data.size());
  const Count choices = (longest - limits.shortest_head()) / 2 + 1;
  std::uint8_t& choice =
      last_choices[mix(communicator.key + departure.dest, departure.tag) % last_choices.size()];
  choice = (choice + 1) % choices;
  return limits.shortest_head() + 2 * Count{choice};
}

struct BufferedSend {
  BufferedSend(std::shared_ptr<Communicator> its_communicator, Departure departure,
               Scratch its_copy)
      : communicator(std::move(its_communicator)), copy(std::move(its_copy)) {
    departure.data = copy.block();
    outgoing.emplace(*communicator, departure);
  }

  static Task run(std::unique_ptr<BufferedSend> self) {
    const Counted counted(buffered_sends);
    MPI_Status status{};
    try {
      co_await self->outgoing->complete(status);
    } catch (const Reported&) {
      // The error handler has heard of it, and no call is left to return it.
    }
  }

  std::shared_ptr<Communicator> communicator;
  Scratch copy;
  std::optional<Outgoing> outgoing;
};

}  // namespace

Outgoing::Outgoing(Communicator& communicator, const Departure& departure)
    : communicator_(communicator),
      departure_(departure),
      head_length_(departure.is_split ? next_head_length(communicator, departure)
                                      : departure.data.size()),
      head_(communicator.channel->request_group()) {
  Block head = slice(departure.data, 0, head_length_);
  staged_head_ = gpu::Stage::for_transfer(head);
  staged_head_.fetch();
  const View& view = head_view_.emplace(head);
  pass_on(head_.start(departure.mode == Mode::synchronous ? real::Issend : real::Isend, view.buffer,
                      view.count, view.type, departure.dest, departure.tag, communicator.handle));
}

Task Outgoing::complete(MPI_Status& status) {
  const Counted open(communicator_.open_sends);
  // However this ends, the receive may then go on.
  const auto release = [](Unsent* all) { *all = {}; };
  const std::unique_ptr<Unsent, decltype(release)> unsent(departure_.unsent);
  if (unsent) *unsent = {.has_head = true, .tail = departure_.data.size() - head_length_};
  head_.watch();
  Task tail;
  if (departure_.is_split) {
    tail = communicator_.channel->outbox(communicator_.peer(departure_.dest))
               .send({.envelope = {communicator_.key, communicator_.shape.rank, departure_.tag},
                      .head = narrow(head_length_)},
                     slice(departure_.data, head_length_, departure_.data.size()), &head_,
                     unsent.get());
  }
  co_await head_.completion();
  head_view_.reset();
  staged_head_ = {};
  if (unsent) unsent->has_head = false;
  pass_on(head_.error());
  // The tail is cancelled with its task.
  if (is_cancelled_ && was_cancelled(head_.status())) {
    real::Status_set_cancelled(&status, 1);
    co_return;
  }
  if (departure_.is_split) Meter::count(head_length_);
  co_await tail;
}

void Outgoing::cancel() {
  is_cancelled_ = true;
  head_.cancel();
}

void send_buffered(std::shared_ptr<Communicator> communicator, Departure departure, Scratch copy) {
  const Lifetime lifetime = communicator->channel->lifetime;
  spawn(BufferedSend::run(std::make_unique<BufferedSend>(std::move(communicator),
                                                         std::move(departure), std::move(copy))),
        lifetime);
}

void await_buffered_sends() {
  progress_until_locked([] { return buffered_sends == 0; });
}

}  // namespace sluice::p2p
