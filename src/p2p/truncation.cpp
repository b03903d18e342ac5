#include "p2p/truncation.hpp"

#include "comm/channels.hpp"
#include "mpi/failure.hpp"
#include "p2p/listener.hpp"

namespace sluice::p2p {
namespace {

using namespace std::chrono_literals;

// Frees the sender of a head that may be lost. A tail is dropped only when its head is known to be
// matched, and every receive that could have it has ended. In doubt it is kept, which loses
// nothing.
Task look_after(std::shared_ptr<Channel> /*kept_open*/, std::shared_ptr<Offer> offer) {
  co_await Yield();  // To a receive that waits for it.
  const Descriptor& descriptor = offer->descriptor;
  if (offer->is_claimed()) co_return;
  // These keep their slots, and are short or were pushed, which bounds their memory.
  if (descriptor.is_pushed || !descriptor.has_synchronous_head) co_return co_await offer->buffer();

  try {
    co_await offer->await_match();
  } catch (const Failure&) {
    co_return;  // The sender is dead.
  }
  const std::uint64_t made = Listener::made();
  const auto holder = [&] {
    return offer->is_claimed() ? nullptr : Listener::covering(descriptor.envelope, made);
  };
  // Mostly such a receive is about to end. But it may wait for a later message of this sender's.
  const Deadline patience(20ms);
  co_await Until([&] { return holder() == nullptr || patience.has_passed(); });
  if (holder() != nullptr) co_await offer->buffer();
  while (Listener* const listener = holder()) co_await listener->gone.next();
  if (offer->is_claimed()) co_return;
  offer->claim();
  co_await offer->discard();
}

void watch_inboxes(Channel& channel) {
  for (auto& [rank, peer] : channel.peers()) {
    if (peer.inbox.is_watched()) continue;
    peer.inbox.watch([&channel](std::shared_ptr<Offer> offer) {
      spawn(look_after(channel.shared_from_this(), std::move(offer)), channel.lifetime);
    });
  }
}

// Finds the ranks that have begun to offer transfers. It does not keep the channel open.
Task find_senders(std::weak_ptr<Channel> weak) {
  for (int found = 0;; found = 0) {
    if (const auto channel = weak.lock()) {
      MPI_Status status{};
      co_await Unlocked([&] {
        if (*round_caller == Caller::mpich_hook) return;
        real::Iprobe(MPI_ANY_SOURCE, kControlTag, channel->comm, &found, &status);
      });
      if (found != 0) channel->peer(status.MPI_SOURCE);
      watch_inboxes(*channel);
    } else {
      co_return;
    }
    if (found == 0) co_await delay(5ms);
  }
}

}  // namespace

int note_receive_error(int error) {
  const int error_class = class_of(error);
  // Intel MPI gives some truncations the last of these.
  if (error_class != MPI_ERR_TRUNCATE && error_class != MPI_ERR_IN_STATUS &&
      error_class != MPI_ERR_OTHER)
    return error;
  const Lock lock;
  for (const auto& channel : open_channels()) {
    if (!std::exchange(channel->has_truncated, true))
      spawn(find_senders(channel), channel->lifetime);
  }
  return error;
}

}  // namespace sluice::p2p
