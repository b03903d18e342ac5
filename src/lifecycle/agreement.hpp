// Opens channels, which is when ranks find out that all have Sluice and agree on their settings.
#pragma once

#include <memory>

#include "transfer/channel.hpp"

namespace sluice::lifecycle {

// Completes Sluice's first collective call with some processes. If they do not join it in time,
// they run without Sluice and would take heads for whole messages, so this stops the job.
void await_first_contact(MPI_Request& request);

// These are collective over the communicator. A bad setting on any rank stops them all.
std::shared_ptr<Channel> open_world_channel();
std::shared_ptr<Channel> open_session_channel(MPI_Comm intracomm);
std::shared_ptr<Channel> open_channel_across(MPI_Comm intercomm, bool high, Lifetime lifetime);

}  // namespace sluice::lifecycle
