// A send, a receive, or both at once.
#pragma once

#include <optional>

#include "p2p/incoming.hpp"
#include "p2p/outgoing.hpp"
#include "request/operation.hpp"

namespace sluice::p2p {

// The arguments of one half of a call, with the count already repaired.
struct Half {
  void* buffer;
  Count count;
  MPI_Datatype type;
  int peer;
  int tag;
};

class Exchange final : public Operation {
 public:
  using Operation::Operation;

  void sends(const Half& half, Mode mode = Mode::standard);
  void receives(const Half& half);
  void receives(std::shared_ptr<Offer> offer, Block room, MPI_Message* message);
  void receives_tail(Block room, const MPI_Status& head);

  // For Sendrecv_replace, where the incoming message may overwrite what has yet to leave.
  void keeps_what_it_sends();

  [[nodiscard]] Count bytes_to_stage() const;

  // Whether the MPI can take the call as the program made it.
  [[nodiscard]] bool is_plain() const {
    return room_.count == 0 && !(departure_ && departure_->is_split) && bytes_to_stage() == 0;
  }

 private:
  void restart_real_request() override { copy_if_buffered(); }
  void copy_if_buffered();
  void begin() override;
  void begin_receive();
  [[nodiscard]] bool receives_blocking() const;
  void block() override;
  [[nodiscard]] const Unsent* unsent() const { return departure_ ? departure_->unsent : nullptr; }
  void request_cancellation() override;
  void real_call_completed(const MPI_Status& status) override;

  std::optional<Departure> departure_;
  Count split_at_ = 0;
  Scratch copy_;
  Unsent unsent_;
  std::optional<Outgoing> outgoing_;

  std::optional<Half> arrival_;
  Block room_;  // Empty when the receive is too small for a head.
  std::shared_ptr<Offer> matched_;
  std::optional<MPI_Status> arrived_head_;
  MPI_Message* message_ = nullptr;
  std::optional<Incoming> incoming_;
};

// While split messages need this thread, keeps them moving until that message has come.
void await_message(int source, int tag, MPI_Comm comm);

// Throws Unsplittable for a peer or a tag that the MPI would reject.
void validate_envelope(const Communicator& communicator, int peer, int tag, bool wildcards);

}  // namespace sluice::p2p
