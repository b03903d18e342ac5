#include "p2p/truncation.hpp"

#include <map>
#include <set>

#include "comm/channels.hpp"
#include "comm/communicator.hpp"
#include "mpi/failure.hpp"
#include "mpi/status.hpp"
#include "p2p/listener.hpp"

namespace sluice::p2p {
namespace {

using namespace std::chrono_literals;

constexpr auto kSearchTime = 5s;
constexpr auto kPause = 1ms;

// A head leaves before its descriptor, but on another communicator, and may be overtaken.
constexpr auto kLongestOvertaking = 10ms;

// A tail whose head can be neither seen nor ruled out is buffered, which loses nothing.
constexpr auto kPatienceBeforeBuffering = 200ms;

struct Searches {
  Deadline end{0ms};
  std::set<const Channel*> running;
  std::set<const Channel*>
      unsettled;  // Where no pass since the last truncation has found all well.
};

Searches& searches() { return immortal<Searches>(); }

struct Probed {
  bool was_made = false;
  int found = 0;
  MPI_Status status{};
};

auto probe_into(Probed& result, int source, int tag, MPI_Comm comm) {
  return Unlocked([&result, source, tag, comm] {
    result.was_made = *round_caller != Caller::mpich_hook &&
                      real::Iprobe(source, tag, comm, &result.found, &result.status) == MPI_SUCCESS;
  });
}

class Search : Immovable {
 public:
  explicit Search(const Channel* key) : key_(key) { searches().running.insert(key); }

  ~Search() {
    searches().running.erase(key_);
    searches().unsettled.erase(key_);
  }

  Task pass(Channel& channel) {
    for (bool has_unread = true; has_unread;) {
      Probed descriptor;
      co_await probe_into(descriptor, MPI_ANY_SOURCE, kDescriptorTag, channel.comm);
      has_unread = descriptor.found != 0;
      if (has_unread) channel.inbox(descriptor.status.MPI_SOURCE).read_more();
    }
    std::vector<std::pair<int, std::shared_ptr<Offer>>> offers;
    for (const auto& [peer, inbox] : channel.inboxes()) {
      for (auto& offer : inbox.first_offers()) offers.emplace_back(peer, std::move(offer));
    }
    earlier_ = std::exchange(suspects_, {});
    has_lost_tail_ = false;
    for (const auto& [peer, offer] : offers) {
      if (offer->descriptor.head != 0) co_await examine(channel, peer, offer);
    }
    if (!has_lost_tail_) searches().unsettled.erase(key_);
  }

 private:
  struct Suspicion {
    Deadline lost{kLongestOvertaking};
    Deadline hidden{kPatienceBeforeBuffering};
  };

  Task examine(Channel& channel, int peer, std::shared_ptr<Offer> offer) {
    const Descriptor& descriptor = offer->descriptor;
    const Envelope& envelope = descriptor.envelope;
    Probed next;
    if (const auto comm = recall_by_key(channel, envelope.context);
        comm && !comm->is_freed_by_program) {
      ++comm->probes_under_way;
      co_await probe_into(next, envelope.source, envelope.tag, comm->handle);
      --comm->probes_under_way;
    }
    const Count length = next.found != 0 ? bytes_in(next.status) : 0;
    Inbox& inbox = channel.inbox(peer);
    if (length == descriptor.head || inbox.find(envelope, descriptor.head) != offer.get())
      co_return;

    Suspicion& suspicion = suspects_[offer] = earlier_[offer];
    if (next.was_made && (next.found == 0 || channel.limits.is_head(length)) &&
        !Listener::any_covers(envelope)) {
      has_lost_tail_ = true;
      // A later head cannot have overtaken it.
      if (next.found != 0 || suspicion.lost.has_passed())
        inbox.take(envelope, descriptor.head)->discard();
    } else if (suspicion.hidden.has_passed()) {
      offer->buffer();
    }
  }

  const Channel* key_;
  std::map<std::shared_ptr<Offer>, Suspicion> suspects_;
  std::map<std::shared_ptr<Offer>, Suspicion> earlier_;
  bool has_lost_tail_ = false;
};

// It does not keep the channel open.
Task search(std::weak_ptr<Channel> channel) {
  Search state(channel.lock().get());
  while (!searches().end.has_passed()) {
    if (const auto open = channel.lock()) {
      co_await state.pass(*open);
    } else {
      break;
    }
    const Deadline pause(kPause);
    co_await Until([&] { return pause.has_passed(); });
  }
}

void start_searches() {
  const Lock lock;
  searches().end = Deadline(kSearchTime);
  for (const auto& channel : open_channels()) {
    searches().unsettled.insert(channel.get());
    if (!searches().running.contains(channel.get())) spawn(search(channel), channel->lifetime);
  }
}

}  // namespace

int note_receive_error(int error) {
  const int error_class = class_of(error);
  if (error_class != MPI_ERR_TRUNCATE && error_class != MPI_ERR_IN_STATUS) return error;
  start_searches();
  // The lengths of heads repeat, so lost tails must not pile up. What a round finds is noted again
  // by the call that returns it.
  if (!Lock::is_held() && round_caller == nullptr) {
    progress_until_locked([] { return searches().unsettled.empty(); });
  }
  return error;
}

}  // namespace sluice::p2p
