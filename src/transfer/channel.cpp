#include "transfer/channel.hpp"

#include <cstring>

#include "log/say.hpp"
#include "mpi/failure.hpp"

namespace sluice {
namespace {

using Kind = Notice::Kind;

// How long a head that has wholly left its sender may take to show up in its receive.
constexpr std::chrono::seconds kHeadInTransit(1);

}  // namespace

Channel::Channel(MPI_Comm private_comm, Key agreed_id, const Limits& agreed_limits,
                 const Handlers& handlers)
    : comm(private_comm), id(agreed_id), limits(agreed_limits), handlers_(handlers) {
  check(real::Comm_set_errhandler(comm, MPI_ERRORS_RETURN));
  check(real::Comm_group(comm, &group));
  check(real::Comm_rank(comm, &rank));
  check(real::Comm_size(comm, &size));
  await_letter();
  watcher_ = watch_inbox();
}

Channel::~Channel() {
  inbox_.cancel();
  while (!inbox_.test()) {
  }
  real::Group_free(&group);
  real::Comm_free(&comm);
}

void Channel::post(int peer, const Notice& notice) {
  spawn(send(peer, {notice, {}}, sizeof notice));
}

void Channel::reply(const Offer& offer, Kind kind) {
  post(offer.sender, {.kind = kind, .id = offer.notice.id});
}

void Channel::decline(const Offer& offer) { reply(offers.take(offer), Kind::decline); }

void Channel::warn_once(Key topic, const std::string& warning) {
  Letter letter{{.kind = Kind::warning, .id = topic}, {}};
  warning.copy(letter.text.data(), letter.text.size() - 1);
  if (rank == 0) return handle(letter, rank);
  if (warned_topics_.insert(topic).second) spawn(send(0, letter, sizeof letter));
}

void Channel::post_exposure(int peer, const void* exposure, std::size_t length) {
  Letter letter{{.kind = Kind::exposure}, {}};
  std::memcpy(letter.text.data(), exposure, length);
  spawn(send(peer, letter, sizeof letter));
}

Task Channel::send(int peer, Letter letter, int length) {
  const auto keep_alive = shared_from_this();
  Pending sending;
  check(sending.start(real::Isend, &letter, length, MPI_BYTE, peer, kNoticeTag, comm));
  ++unsent_;
  co_await sending.completion();
  --unsent_;
}

// A posted receive, because MPICH's hook may not probe.
void Channel::await_letter() {
  check(inbox_.start(real::Irecv, &letter_, narrow(sizeof letter_), MPI_BYTE, MPI_ANY_SOURCE,
                     kNoticeTag, comm));
}

void Channel::read_inbox() {
  while (inbox_.test()) {
    handle(letter_, inbox_.status().MPI_SOURCE);
    await_letter();
  }
}

Task Channel::watch_inbox() {
  while (true) {
    co_await inbox_.completion();
    read_inbox();
  }
}

void Channel::handle(const Letter& letter, int sender) {
  const Notice& notice = letter.notice;
  switch (notice.kind) {
    case Kind::offer:
      return offers.add({notice, sender});
    case Kind::matched:
    case Kind::unmatched:
    case Kind::withdraw:
      return hear_from_sender(notice);
    case Kind::accept:
    case Kind::decline:
    case Kind::keep:
    case Kind::ask:
      return hear_from_receiver(notice);
    case Kind::exposure:
      return handlers_.exposure(*this, letter, sender);
    case Kind::ask_writes:
    case Kind::left_writes:
      return handlers_.write_count(*this, notice, sender);
    case Kind::roll_call:
      return handlers_.roll_call(notice, sender);
    case Kind::claim:
      return post(sender,
                  {.kind = warned_topics_.insert(notice.id).second ? Kind::grant : Kind::deny,
                   .id = notice.id});
    case Kind::grant:
    case Kind::deny:
      verdicts[notice.id] = notice.kind == Kind::grant;
      return;
    case Kind::warning:
      if (warned_topics_.insert(notice.id).second) print(letter.text.data());
  }
}

void Channel::hear_from_sender(const Notice& notice) {
  Offer* const offer = offers.with_id(notice.envelope, notice.id);
  if (offer == nullptr || offer->head == Offer::Head::matched) return;
  if (notice.kind == Kind::withdraw) return decline(*offer);
  offer->head = notice.kind == Kind::matched ? Offer::Head::matched : Offer::Head::unmatched;
  if (notice.kind == Kind::matched) spawn(retire(notice.envelope, notice.id));
}

void Channel::hear_from_receiver(const Notice& notice) {
  const auto open = open_offers.find(notice.id);
  if (open == open_offers.end()) return;
  Replies& replies = open->second;
  if (notice.kind == Kind::ask) {
    replies.asked = true;
  } else if (notice.kind == Kind::keep) {
    replies.keep = true;
  } else {
    replies.answer = notice;
  }
}

// A matched head that no listener holds went to a receive too small for it, which Sluice never
// saw. While a listener could still hold it, that cannot be known, so the sender is set free
// without giving up the data.
Task Channel::retire(Envelope envelope, std::uint64_t offer_id) {
  const auto keep_alive = shared_from_this();
  const std::uint64_t matched_at = offers.now();
  const auto is_decided = [&] {
    return offers.with_id(envelope, offer_id) == nullptr ||
           !offers.is_covered(envelope, matched_at);
  };
  const Deadline in_transit(kHeadInTransit);
  co_await Until([&] { return is_decided() || in_transit.has_passed(); });
  if (!is_decided()) reply(*offers.with_id(envelope, offer_id), Kind::keep);
  co_await Until(is_decided);
  if (const Offer* offer = offers.with_id(envelope, offer_id)) decline(*offer);
}

}  // namespace sluice
