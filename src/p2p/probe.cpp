// A probe that meets a head reports the length of the whole message, which is in the descriptor.
#include "p2p/probe.hpp"

#include <unordered_map>

#include "mpi/failure.hpp"
#include "mpi/status.hpp"
#include "p2p/calls.hpp"
#include "progress/async.hpp"

namespace sluice::p2p {
namespace {

auto& matched_heads() { return immortal<std::unordered_map<MPI_Message, MatchedHead>>(); }

// Null unless the status is that of a head.
std::shared_ptr<Communicator> carrier_of_head(MPI_Comm comm, const MPI_Status& status) {
  const Count bytes = bytes_in(status);
  if (bytes < threshold) return nullptr;
  const Lock lock;
  auto communicator = recall(comm);
  if (!communicator || !communicator->limits().is_head(bytes)) return nullptr;
  communicator->open();
  return communicator;
}

void report_whole_length(const Offer& offer, MPI_Status& status) {
  set_bytes(status, offer.descriptor.head + offer.descriptor.bytes);
}

// Whether the status now has the length of the whole message.
bool try_to_measure(MPI_Comm comm, MPI_Status& status) {
  const auto communicator = carrier_of_head(comm, status);
  if (!communicator) return true;
  const Lock lock;
  const Envelope envelope = envelope_of(*communicator, status);
  // A receive that covers this head has matched an earlier one, and must take its offer first.
  if (Listener::any_covers(envelope)) return false;
  Inbox& inbox = inbox_for(*communicator, status);
  const Offer* const offer = inbox.find(envelope, bytes_in(status));
  offer != nullptr ? report_whole_length(*offer, status) : inbox.read_more();
  return offer != nullptr;
}

// Completes the status of a probe. Returns false if another thread takes the message meanwhile.
bool measure(const auto& call, MPI_Status& status) {
  int found = 1;
  progress_until([&] {
    if (try_to_measure(call.comm, status)) return true;
    if (program_is_threaded())
      pass_on(real::Iprobe(call.source, call.tag, call.comm, &found, &status));
    return found == 0;
  });
  return found != 0;
}

// Takes the offer of the head that the call has just matched, if it is one.
class Match : Immovable {
 public:
  // Under the Lock that the match was made with, so that listeners are in matching order.
  Match(MPI_Comm comm, const MPI_Status& status)
      : communicator_(carrier_of_head(comm, status)), status_(status) {
    if (communicator_) listener_.emplace(envelope_of(*communicator_, status));
  }

  ~Match() {
    if (!listener_) return;
    const Lock lock;
    listener_.reset();
  }

  void finish(MPI_Message message, MPI_Status* result) {
    if (listener_) progress_until_locked([&] { return try_to_take_offer(message); });
    deliver(status_, result);
  }

 private:
  bool try_to_take_offer(MPI_Message message) {
    const Envelope envelope = envelope_of(*communicator_, status_);
    if (listener_->earlier_for(envelope) != nullptr) return false;
    Inbox& inbox = inbox_for(*communicator_, status_);
    auto offer = inbox.take(envelope, bytes_in(status_));
    if (!offer) {
      inbox.read_more();
      return false;
    }
    listener_.reset();
    report_whole_length(*offer, status_);
    matched_heads()[message] = {communicator_, std::move(offer)};
    matched_head_count = matched_heads().size();
    return true;
  }

  std::shared_ptr<Communicator> communicator_;
  MPI_Status status_;
  std::optional<Listener> listener_;
};

// Then nothing can come between a probe and its listener.
bool is_alone() { return !program_is_threaded() && !is_busy; }

bool try_to_match(int source, int tag, MPI_Comm comm, MPI_Message* message, MPI_Status* result) {
  int found = 0;
  MPI_Status status{};
  std::optional<Lock> lock;
  if (!is_alone()) {
    // A probe that finds nothing polls, which may run the program's code: not under the Lock.
    pass_on(unswallowed(real::Iprobe, source, tag, comm, &found, &status));
    if (found == 0) return false;
    lock.emplace();
  }
  pass_on(real::Improbe(source, tag, comm, &found, message, &status));
  if (found == 0) return false;
  Match match(comm, status);
  lock.reset();
  match.finish(*message, result);
  return true;
}

}  // namespace

int probe(Call<args::Probe> call) {
  int found = 0;
  do {
    if (program_must_poll()) {
      poll_now_and_then();
      pass_on(unswallowed(real::Iprobe, call.source, call.tag, call.comm, &found, call.result));
    } else {
      pass_on(unswallowed([&] { return call.forward(); }));
      found = 1;
    }
  } while (found == 0 || (call.result != MPI_STATUS_IGNORE && !measure(call, *call.result)));
  return MPI_SUCCESS;
}

int try_probe(Call<args::Iprobe> call) {
  if (program_must_poll()) poll_now_and_then();
  pass_on(unswallowed([&] { return call.forward(); }));
  if (*call.flag != 0 && call.result != MPI_STATUS_IGNORE && !measure(call, *call.result)) {
    *call.flag = 0;
  }
  return MPI_SUCCESS;
}

int matched_probe(Call<args::Mprobe> call) {
  if (!is_alone()) {
    while (!try_to_match(call.source, call.tag, call.comm, call.message, call.result))
      poll_now_and_then();
    return MPI_SUCCESS;
  }
  MPI_Status status{};
  MPI_Status* const result = std::exchange(call.result, &status);
  pass_on(call.forward());
  std::optional<Lock> lock(std::in_place);
  Match match(call.comm, status);
  lock.reset();
  match.finish(*call.message, result);
  return MPI_SUCCESS;
}

int try_matched_probe(Call<args::Improbe> call) {
  if (program_must_poll()) poll_now_and_then();
  *call.flag = try_to_match(call.source, call.tag, call.comm, call.message, call.result) ? 1 : 0;
  return MPI_SUCCESS;
}

MatchedHead take_matched_head(MPI_Message message) {
  auto entry = matched_heads().extract(message);
  matched_head_count = matched_heads().size();
  return entry ? std::move(entry.mapped()) : MatchedHead{};
}

void forget_matched_heads(Lifetime lifetime) {
  std::erase_if(matched_heads(), [&](const auto& entry) {
    return entry.second.communicator->channel->lifetime == lifetime;
  });
  matched_head_count = matched_heads().size();
}

}  // namespace sluice::p2p
