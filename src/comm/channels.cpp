#include "comm/channels.hpp"

#include <unistd.h>

#include <vector>

#include "datatype/decode.hpp"
#include "datatype/size.hpp"
#include "log/say.hpp"
#include "mpi/raise.hpp"
#include "progress/async.hpp"

namespace sluice {
namespace {

struct Channels {
  std::vector<std::shared_ptr<Channel>> open;
  Channel* world = nullptr;
  Count widest_limit = 0;
  Limits strictest;
};

Channels& channels() { return immortal<Channels>(); }

void await_all_ranks(const Channel& channel, auto meanwhile) {
  MPI_Request barrier = MPI_REQUEST_NULL;
  check(real::Ibarrier(channel.comm, &barrier));
  progress_until([&] {
    meanwhile();
    int complete = 0;
    check(real::Test(&barrier, &complete, MPI_STATUS_IGNORE));
    return complete != 0;
  });
}

bool channels_are_quiet() {
  return std::all_of(channels().open.begin(), channels().open.end(),
                     [](const auto& channel) { return channel->is_quiet(); });
}

void decline_unwanted_offers() {
  const Lock lock;
  for (const auto& channel : channels().open) {
    channel->read_inbox();
    for (const Offer* offer : channel->offers.unwanted()) channel->decline(*offer);
  }
}

}  // namespace

void add_channel(const std::shared_ptr<Channel>& channel, Count limit, bool is_world) {
  Channels& all = channels();
  if (all.open.empty()) start_layout_cache();
  all.open.push_back(channel);
  if (is_world) all.world = channel.get();
  all.widest_limit = std::max(all.widest_limit, limit);
  all.strictest = all.strictest.within(channel->limits);
  threshold = all.strictest.limit = std::min(all.strictest.limit, limit);
  BasicSizes::set_threshold(threshold);
  start_async_progress(is_world);
}

std::shared_ptr<Channel> world_channel() {
  const Lock lock;
  return channels().world != nullptr ? channels().world->shared_from_this() : nullptr;
}

bool is_world_channel(const Channel& channel) {
  const Lock lock;
  return &channel == channels().world;
}

Limits local_limits() {
  const Lock lock;
  return channels().strictest;
}

Count widest_limit() {
  const Lock lock;
  return std::max<Count>(channels().widest_limit, threshold);
}

bool any_channel_is_open() {
  const Lock lock;
  return !channels().open.empty();
}

void flush_sends(std::chrono::milliseconds patience) {
  const Deadline deadline(patience);
  progress_until_locked([&] { return channels_are_quiet() || deadline.has_passed(); });
}

void close_unused_channels() {
  const Lock lock;
  Channels& all = channels();
  const auto closed = std::erase_if(all.open, [&](const auto& channel) {
    if (channel.use_count() == 1) channel->read_inbox();
    return channel.use_count() == 1 && channel.get() != all.world;
  });
  if (closed == 0 || !all.open.empty()) return;
  stop_async_progress();
  stop_layout_cache();
}

// After the first barrier no receive can be posted, so an offer that none covers is unwanted.
// After the second, every offer has had its answer.
void drain_channels() {
  const auto become_quiet = [] {
    progress_until_locked([] {
      decline_unwanted_offers();
      return channels_are_quiet();
    });
  };
  await_all_ranks(*channels().world, [] {});
  become_quiet();
  await_all_ranks(*channels().world, decline_unwanted_offers);
  become_quiet();
  const Lock lock;
  abandon_tasks();
  channels().world = nullptr;
}

void keep_serving_sessions() {
  const Lock lock;
  if (channels().world == nullptr && !channels().open.empty()) start_async_progress(false);
}

Key random_key() {
  Key key = 0;
  if (getentropy(&key, sizeof key) == 0) return key;
  return mix(getpid(), std::chrono::system_clock::now().time_since_epoch().count());
}

}  // namespace sluice
