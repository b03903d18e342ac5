// Moves any amount of data between two ranks of a channel, in a bounded window of chunks.
#pragma once

#include "datatype/layout.hpp"
#include "mpi/failure.hpp"
#include "transfer/channel.hpp"

namespace sluice {

// The sender's end of a transfer. Making one sends the offer.
class Proposal : Immovable {
 public:
  Proposal(Channel& channel, int peer, const Notice& offer, Block offered);
  ~Proposal();

  void tell(Notice::Kind kind);

  // Once the offer is accepted: sends as much of the data as the receiver asked for.
  Task send();

 private:
  Channel& channel_;
  int peer_;
  Notice offer_;

 public:
  Block data;
  Replies& replies;
};

// Answers an offer that has been taken from the book, and receives as much as there is room for.
Task accept(Channel& channel, Offer offer, Block room, int error = MPI_SUCCESS);

Failure truncation(Count bytes, Count room);

// Transfers that need no head, because both ends know that they are coming. Those with one context
// and tag match in order. A failure at either end reaches `outcome` at both, and the transfer still
// ends, so that the rest of a collective can go on.
class Route {
 public:
  Route(Channel& channel, Key context, Failure& outcome)
      : channel_(channel), context_(context), outcome_(outcome) {}

  Task send(int peer, Block data, int tag = 0) const;
  Task receive(int peer, Block room, int tag = 0) const;

  // Both at once, so that two ranks can swap, and a rank can send to itself.
  Task exchange(int dest, Block data, int source, Block room) const;

 private:
  void note_failure_of(const Notice& notice) const;

  Channel& channel_;
  Key context_;
  Failure& outcome_;
};

}  // namespace sluice
