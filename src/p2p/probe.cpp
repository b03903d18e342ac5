// A probe that meets a head reports the length in its offer. It cannot read the head's mark, so it
// finds the offer by order: the first one whose head no earlier receive or probe has taken.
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
  auto communicator = bytes >= threshold ? recall(comm) : nullptr;
  return communicator && bytes == communicator->limit() ? communicator : nullptr;
}

Envelope envelope_of(const Communicator& communicator, const MPI_Status& status) {
  return {communicator.key, status.MPI_SOURCE, status.MPI_TAG};
}

// The offer of a head that a probe saw at `time`, or null if that is not known yet.
Offer* offer_of_head(const Communicator& communicator, const MPI_Status& status,
                     std::uint64_t time) {
  Channel& channel = *communicator.channel;
  channel.read_inbox();
  const Envelope envelope = envelope_of(communicator, status);
  // An earlier receive that covers the head has matched another, and will soon know which.
  if (channel.offers.is_unsettled(envelope, time)) return nullptr;
  const std::vector<Offer*> candidates = channel.offers.unclaimed(envelope, 2);
  if (candidates.size() < 2) return candidates.empty() ? nullptr : candidates[0];

  // The first may belong to a head that a small receive truncated. Only its sender knows.
  Offer& first = *candidates[0];
  if (first.head == Offer::Head::unknown) channel.reply(first, Notice::Kind::ask);
  const bool is_confirmed = first.head == Offer::Head::unmatched;
  first.head = is_confirmed ? Offer::Head::unknown : Offer::Head::asked;
  return is_confirmed ? &first : nullptr;
}

void report_whole_length(const Offer& offer, MPI_Status& status) {
  set_bytes(status, bytes_in(status) + offer.notice.bytes);
}

// Completes the status of a probe. It probes anew in each attempt, since another thread may take
// the message meanwhile; then it returns false.
bool measure(const auto& call, MPI_Status& status) {
  if (!carrier_of_head(call.comm, status)) return true;
  int found = 0;
  progress_until_locked([&] {
    pass_on(real::Iprobe(call.source, call.tag, call.comm, &found, &status));
    const auto communicator = found != 0 ? carrier_of_head(call.comm, status) : nullptr;
    if (!communicator) return true;
    const Offer* offer = offer_of_head(*communicator, status, communicator->channel->offers.now());
    if (offer != nullptr) report_whole_length(*offer, status);
    return offer != nullptr;
  });
  return found != 0;
}

// Under the Lock that the match was made with, so that listeners are numbered in matching order.
MatchedHead listen_for(MPI_Comm comm, const MPI_Status& status) {
  auto communicator = carrier_of_head(comm, status);
  if (!communicator) return {};
  auto listener =
      std::make_unique<Listener>(communicator->channel->offers, envelope_of(*communicator, status));
  return {std::move(communicator), std::move(listener)};
}

void reserve_offer(MatchedHead matched, MPI_Message message, MPI_Status& status) {
  if (!matched.listener) return;
  progress_until_locked([&] {
    Offer* offer = offer_of_head(*matched.communicator, status, matched.listener->number());
    if (offer == nullptr) return false;
    matched.listener->reserve(*offer);
    report_whole_length(*offer, status);
    matched_heads()[message] = std::move(matched);
    matched_head_count = matched_heads().size();
    return true;
  });
}

bool try_to_match(int source, int tag, MPI_Comm comm, MPI_Message* message, MPI_Status* result) {
  int found = 0;
  MPI_Status status{};
  MatchedHead matched;
  {
    const Lock lock;
    pass_on(real::Improbe(source, tag, comm, &found, message, &status));
    if (found == 0) return false;
    matched = listen_for(comm, status);
  }
  reserve_offer(std::move(matched), *message, status);
  deliver(status, result);
  return true;
}

}  // namespace

int probe(Call<args::Probe> call) {
  require(call.result != nullptr || call.result == MPI_STATUS_IGNORE, MPI_ERR_ARG);
  if (call.result == MPI_STATUS_IGNORE) return call.forward();
  do {
    pass_on(call.forward());
  } while (!measure(call, *call.result));
  return MPI_SUCCESS;
}

int try_probe(Call<args::Iprobe> call) {
  if (!has_async_progress) poll_now_and_then();
  pass_on(call.forward());
  if (*call.flag != 0 && call.result != MPI_STATUS_IGNORE && !measure(call, *call.result)) {
    *call.flag = 0;
  }
  return MPI_SUCCESS;
}

int matched_probe(Call<args::Mprobe> call) {
  if (program_is_threaded() || !has_async_progress) {
    progress_until(
        [&] { return try_to_match(call.source, call.tag, call.comm, call.message, call.result); });
    return MPI_SUCCESS;
  }
  // With one thread, nothing can match between the probe and its listener.
  MPI_Status status{};
  MPI_Status* const result = std::exchange(call.result, &status);
  pass_on(call.forward());
  const auto listen = [&] {
    const Lock lock;
    return listen_for(call.comm, status);
  };
  reserve_offer(listen(), *call.message, status);
  deliver(status, result);
  return MPI_SUCCESS;
}

int try_matched_probe(Call<args::Improbe> call) {
  require(call.flag != nullptr, MPI_ERR_ARG);
  poll_now_and_then();
  *call.flag = try_to_match(call.source, call.tag, call.comm, call.message, call.result) ? 1 : 0;
  return MPI_SUCCESS;
}

MatchedHead take_matched_head(MPI_Message message) {
  auto entry = matched_heads().extract(message);
  matched_head_count = matched_heads().size();
  return entry ? std::move(entry.mapped()) : MatchedHead{};
}

void forget_matched_heads() {
  matched_heads().clear();
  matched_head_count = 0;
}

}  // namespace sluice::p2p
