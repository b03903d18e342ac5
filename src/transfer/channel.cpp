#include "transfer/channel.hpp"

#include <algorithm>
#include <cstring>

#include "mpi/failure.hpp"

namespace sluice {
namespace {

using Kind = Notice::Kind;

}  // namespace

Channel::Channel(MPI_Comm private_comm, Lifetime its_lifetime, const Terms& terms,
                 const Handlers& handlers)
    : comm(private_comm),
      lifetime(its_lifetime),
      id(terms.id),
      limits(terms.limits),
      may_have_gpus(terms.may_have_gpus),
      has_threads(terms.has_threads),
      may_unwrap(terms.may_unwrap),
      spans_hosts(terms.spans_hosts),
      highest_tag(terms.highest_tag),
      handlers_(handlers) {
  check(real::Comm_set_errhandler(comm, MPI_ERRORS_RETURN));
  check(real::Comm_group(comm, &group));
  check(real::Comm_rank(comm, &rank));
  check(real::Comm_size(comm, &size));
}

Channel::~Channel() {
  real::Group_free(&group);
  real::Comm_free(&comm);
}

void Channel::post(int peer, const Notice& notice) {
  spawn(send(peer, {notice, {}}, sizeof notice), lifetime);
}

void Channel::post_exposure(int peer, const void* exposure, std::size_t length) {
  Letter letter{{.kind = Kind::exposure}, {}};
  std::memcpy(letter.text.data(), exposure, length);
  spawn(send(peer, letter, sizeof letter), lifetime);
}

bool Channel::is_sending() const {
  return unsent_notices_ > 0 ||
         std::ranges::any_of(peers_, [](const auto& entry) { return entry.second.is_sending(); });
}

bool Channel::is_receiving() const {
  return std::ranges::any_of(peers_,
                             [](const auto& entry) { return entry.second.inbox.is_receiving(); });
}

// A failure means that the other rank is dead, which is for the program's own calls to report.
Task Channel::send(int peer, Letter letter, int length) {
  const auto keep_alive = shared_from_this();
  Pending sending(request_group());
  if (sending.start(real::Isend, &letter, length, MPI_BYTE, peer, kNoticeTag, comm) != MPI_SUCCESS)
    co_return;
  ++unsent_notices_;
  co_await sending.completion();
  --unsent_notices_;
}

void Channel::listen_to(int sender) {
  if (!readers_.contains(sender)) readers_.emplace(sender, read_notices(sender));
}

void Channel::stop_reading() {
  loopback_.unlink();
  readers_.clear();
  peers_.clear();
}

// A posted receive, because MPICH's hook may not probe. One for each sender, because MPICH 5.0 over
// UCX never completes a wildcard receive whose message has already come.
Task Channel::read_notices(int sender) {
  Letter letter{};
  Pending receive(request_group());
  while (receive.start(real::Irecv, &letter, narrow(sizeof letter), MPI_BYTE, sender, kNoticeTag,
                       comm) == MPI_SUCCESS) {
    co_await receive.completion();
    if (receive.error() != MPI_SUCCESS) break;
    handle(letter, sender);
  }
}

void Channel::handle(const Letter& letter, int sender) {
  const Notice& notice = letter.notice;
  switch (notice.kind) {
    case Kind::exposure:
      return handlers_.exposure(*this, letter, sender);
    case Kind::ask_writes:
    case Kind::left_writes:
      return handlers_.write_count(*this, notice, sender);
    case Kind::roll_call:
      return handlers_.roll_call(notice, sender);
  }
}

}  // namespace sluice
