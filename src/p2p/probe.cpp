// A probe that meets a head reports the length of the whole message, which is in the descriptor of
// its transfer.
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

// A marker cannot be read without taking it. Markers with one envelope are matched in the order of
// their offers, so it belongs to the first offer whose marker is not matched yet.
Task find_offer(Communicator& communicator, MPI_Status head, std::shared_ptr<Offer>& offer) {
  Inbox& inbox = inbox_for(communicator, head);
  if (const int slot = slot_of_head(communicator.limits(), bytes_in(head)); slot != kNoSlot) {
    offer = inbox.offer_in(slot);
    co_await offer->describe();
    co_return;
  }
  const Envelope envelope = envelope_of(communicator, head);
  const std::uint64_t made = Listener::made();
  while (Listener* const earlier = Listener::covering(envelope, made))
    co_await earlier->gone.next();
  do {
    co_await inbox.find_marked(envelope, offer);
    co_await offer->check_match();
  } while (offer->is_claimed() || offer->head_is_matched());
}

// Completes the status of a probe. Returns false if another thread takes the message meanwhile.
bool measure(MPI_Comm comm, MPI_Status& status) {
  const auto communicator = carrier_of_head(comm, status);
  if (!communicator) return true;
  const auto is_taken = [&] {
    if (!program_is_threaded()) return false;
    int found = 0;
    MPI_Status next{};
    pass_on(real::Iprobe(status.MPI_SOURCE, status.MPI_TAG, comm, &found, &next));
    return found == 0 || bytes_in(next) != bytes_in(status);
  };
  std::shared_ptr<Offer> offer;
  const bool is_found =
      run_task([&] { return find_offer(*communicator, status, offer); }, is_taken) && !is_taken();
  const Lock lock;
  const std::shared_ptr<Offer> found = std::move(offer);
  if (!is_found || found->is_claimed()) return false;
  set_bytes(status, found->length());
  return true;
}

// The program's handle for a marker that Sluice has received: an empty message from this rank.
MPI_Message stand_in_for_marker(const Channel& channel) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Message message = MPI_MESSAGE_NULL;
  check(real::Isend(nullptr, 0, MPI_BYTE, channel.rank, kStandInTag, channel.comm, &request));
  check(real::Request_free(&request));
  check(real::Mprobe(channel.rank, kStandInTag, channel.comm, &message, MPI_STATUS_IGNORE));
  return message;
}

// Claims the offer of the head that the call has just matched, if it is one.
class Match : Immovable {
 public:
  // Under the Lock that the match was made with, so that the head is never without a listener.
  Match(MPI_Comm comm, const MPI_Status& status)
      : communicator_(carrier_of_head(comm, status)), status_(status) {
    if (communicator_) listener_.emplace(envelope_of(*communicator_, status));
  }

  void finish(MPI_Message* message, MPI_Status* result) {
    if (communicator_) {
      run_task([&] { return claim_offer(message); });
      if (offer_->descriptor.head == Head::marker) {
        *message = stand_in_for_marker(*communicator_->channel);
      }
      const Lock lock;
      set_bytes(status_, offer_->length());
      matched_heads()[*message] = {communicator_, std::move(offer_)};
      matched_head_count = matched_heads().size();
    }
    deliver(status_, result);
  }

 private:
  Task claim_offer(MPI_Message* message) {
    const Count length = bytes_in(status_);
    Scratch marker;
    if (slot_of_head(communicator_->limits(), length) == kNoSlot) {
      marker = Scratch(length);
      Pending receive;
      pass_on(receive.start(real::Imrecv, marker.data(), narrow(length), MPI_BYTE, message));
      co_await receive.completion();
      pass_on(receive.error());
    }
    co_await inbox_for(*communicator_, status_)
        .claim(envelope_of(*communicator_, status_), length, marker.block(), offer_);
    listener_.reset();
  }

  std::shared_ptr<Communicator> communicator_;
  MPI_Status status_;
  std::optional<Listener> listener_;
  std::shared_ptr<Offer> offer_;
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
  match.finish(message, result);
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
  } while (found == 0 || (call.result != MPI_STATUS_IGNORE && !measure(call.comm, *call.result)));
  return MPI_SUCCESS;
}

int try_probe(Call<args::Iprobe> call) {
  if (program_must_poll()) poll_now_and_then();
  pass_on(unswallowed([&] { return call.forward(); }));
  if (*call.flag != 0 && call.result != MPI_STATUS_IGNORE && !measure(call.comm, *call.result)) {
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
  match.finish(call.message, result);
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
