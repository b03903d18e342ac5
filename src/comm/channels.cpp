#include "comm/channels.hpp"

#include <algorithm>
#include <random>

#include "datatype/decode.hpp"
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

}  // namespace

void add_channel(const std::shared_ptr<Channel>& channel, const Limits& limits, bool is_world) {
  Channels& all = channels();
  if (all.open.empty()) start_layout_cache();
  all.open.push_back(channel);
  if (is_world) all.world = channel.get();
  all.widest_limit = std::max(all.widest_limit, limits.shared_limit);
  all.strictest = all.strictest.within(limits);
  lowest_limit = all.strictest.least_limit;
  threshold = std::min<Count>(threshold, limits.shortest_head());
  start_async_progress();
}

std::vector<std::shared_ptr<Channel>> open_channels() {
  const Lock lock;
  return channels().open;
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
  progress_until_locked([&] {
    return std::ranges::none_of(channels().open, &Channel::is_sending) || deadline.has_passed();
  });
}

void release_world_channel() { channels().world = nullptr; }

void close_unused_channels() {
  // Destroyed without the Lock: freeing a communicator may poll.
  std::vector<std::shared_ptr<Channel>> closed;
  bool is_last = false;
  {
    const Lock lock;
    Channels& all = channels();
    for (auto& channel : all.open) {
      if (channel.use_count() > 1 || channel.get() == all.world || channel->is_receiving() ||
          channel->is_sending())
        continue;
      channel->stop_reading();
      closed.push_back(std::move(channel));
    }
    is_last = std::erase(all.open, nullptr) > 0 && all.open.empty();
    if (is_last) stop_layout_cache();
  }
  if (is_last) stop_async_progress();
}

Key random_key() {
  std::random_device source;
  return mix(source(), source());
}

}  // namespace sluice
