// Transfers that need no head, because both ends know that they are coming.
#pragma once

#include "mpi/failure.hpp"
#include "transfer/channel.hpp"

namespace sluice {

Failure truncation(Count bytes, Count room);

// Those with one context and tag match in order. A failure reaches `outcome`, and from there every
// rank that this one sends to. The transfers still end, so that the rest of a collective can go on.
class Route {
 public:
  Route(Channel& channel, Key context, Failure& outcome)
      : channel_(channel), context_(context), outcome_(outcome) {}

  Task send(int peer, Block data, int tag = 0) const;
  Task receive(int peer, Block room, int tag = 0) const {
    return receive_and_count(peer, std::move(room), tag, nullptr);
  }
  Task receive_and_count(int peer, Block room, int tag, Count* bytes) const;

  // For pieces that are merged, where a short one would shift the others: another length fails.
  Task receive_exactly(int peer, Block room, int tag = 0) const;
  Task copy_exactly(Block data, Block room) const;

  // Both at once, so that two ranks can swap, and a rank can send to itself.
  Task exchange(int dest, Block data, int source, Block room) const;

 private:
  void expect_length(Count bytes, Count room) const;

  Channel& channel_;
  Key context_;
  Failure& outcome_;
};

}  // namespace sluice
