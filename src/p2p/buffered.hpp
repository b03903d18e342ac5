// A split send in buffered mode goes from a copy of Sluice's, not from the attached buffer. But the
// program may count on the messages of a flushed or detached buffer to arrive without it.
#pragma once

#include "p2p/outgoing.hpp"
#include "request/relay.hpp"
#include "wrapped/sizes.hpp"

namespace sluice::p2p {

// Sends from the copy of the data, and goes on by itself.
void send_buffered(std::shared_ptr<Communicator> communicator, Departure departure, Scratch copy);

// Ends when those that are pending now have been received, or are with the MPI for good. With a
// communicator, only its own.
Task buffered_sends_done(const Communicator* communicator);

template <class Args>
int flush_buffer(Call<Args> call) {
  struct Flush final : Relay {
    using Relay::Relay;
    void begin() override { attend(buffered_sends_done(communicator_.get())); }
  };
  if (call.support == Support::none) return call.forward();
  return std::make_shared<Flush>(call, communicator_of(call))->run(call);
}

template <class Args>
int detach_buffer(Call<Args> call) {
  run_task([] { return buffered_sends_done(nullptr); });
  return local::detach_buffer(call);
}

}  // namespace sluice::p2p
