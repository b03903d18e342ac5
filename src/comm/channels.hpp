// The open channels of this process. The engine runs while there is any.
#pragma once

#include <memory>
#include <string>

#include "transfer/channel.hpp"

namespace sluice {

// Under the Lock. `limit` is what the ranks agreed, even if the channel only checks.
void add_channel(const std::shared_ptr<Channel>& channel, Count limit, bool is_world);

// Null outside Init and Finalize.
std::shared_ptr<Channel> world_channel();

bool is_world_channel(const Channel& channel);

// For calls in which no other rank has a say: the strictest that this process has agreed to.
Limits local_limits();

// No message that the MPI carries on any communicator is longer than this.
Count widest_limit();

bool any_channel_is_open();

// Before a call in which no driver runs: sends the tails that are still owed. The wait is bounded,
// as their receives may come only after that call.
void flush_sends(std::chrono::milliseconds patience);

// Call without the Lock, and not from a hook.
void close_unused_channels();

// At Finalize: delivers what some receive still wants, and drops the rest.
void drain_channels();

// After Finalize: restarts the driver for the channels that outlive the world.
void keep_serving_sessions();

Key random_key();

}  // namespace sluice
