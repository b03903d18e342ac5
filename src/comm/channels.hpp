// The open channels of this process. The engine runs while there is any.
#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "transfer/channel.hpp"

namespace sluice {

// Under the Lock. A channel that only checks has no limits of its own, so they come separately.
void add_channel(const std::shared_ptr<Channel>& channel, const Limits& limits, bool is_world);

std::vector<std::shared_ptr<Channel>> open_channels();

// Null outside Init and Finalize.
std::shared_ptr<Channel> world_channel();

bool is_world_channel(const Channel& channel);

// For calls in which no other rank has a say: the strictest that this process has agreed to.
Limits local_limits();

// No message that the MPI carries on any communicator is longer than this.
Count widest_limit();

bool any_channel_is_open();

// Before a call in which no rounds run: completes the sends that the program no longer waits for.
// The wait is bounded, as their receives may come only after that call.
void flush_sends(std::chrono::milliseconds patience);

// Lets the world's channel close like any other.
void release_world_channel();

// Call without the Lock, and not from a hook.
void close_unused_channels();

Key random_key();

}  // namespace sluice
