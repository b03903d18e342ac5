// The life of channels: ranks agree on their settings when one opens, and the engine runs while
// any is open.
#pragma once

#include <memory>
#include <string>

#include "transfer/channel.hpp"

namespace sluice {

// Completes Sluice's first collective call with some processes. If they do not join it in time,
// they run without Sluice and would take heads for whole messages, so this stops the job.
void await_first_contact(MPI_Request& request);

// These are collective over the communicator. A bad setting on any rank stops them all.
std::shared_ptr<Channel> open_world_channel();
std::shared_ptr<Channel> open_session_channel(MPI_Comm intracomm);
std::shared_ptr<Channel> open_channel_across(MPI_Comm intercomm, bool high);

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
void settle_debts(std::chrono::milliseconds patience);

// Call without the Lock, and not from a hook.
void close_unused_channels();

// At Finalize: delivers what some receive still wants, and drops the rest.
void drain_channels();

// After Finalize: restarts the driver for the channels that outlive the world.
void keep_serving_sessions();

// Prints the first warning on a topic that any rank of the job has. It must be short.
void warn_once(const char* topic, const std::string& warning);

Key random_key();

}  // namespace sluice
