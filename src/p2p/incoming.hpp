// One message on its way in, to a receive with room for a head. The real receive is clamped to the
// limit, and the length that it gets tells whether it has a head, and of which transfer.
#pragma once

#include <memory>
#include <optional>

#include "comm/communicator.hpp"
#include "datatype/view.hpp"
#include "gpu/stage.hpp"
#include "p2p/listener.hpp"

namespace sluice::p2p {

// A head that a matched probe has taken out of the MPI's queue.
struct MatchedHead {
  std::shared_ptr<Communicator> communicator;
  std::shared_ptr<Offer> offer;
};

inline Envelope envelope_of(const Communicator& communicator, const MPI_Status& status) {
  return {communicator.key, status.MPI_SOURCE, status.MPI_TAG};
}

inline Inbox& inbox_for(Communicator& communicator, const MPI_Status& status) {
  return communicator.channel->peer(communicator.peer(status.MPI_SOURCE)).inbox;
}

// Use it under the Lock.
class Incoming : Immovable {
 public:
  // Get the head in one of the next four ways, and then call complete() at once.
  Incoming(Communicator& communicator, Block room, const Unsent* unsent = nullptr)
      : communicator_(communicator), room_(std::move(room)), unsent_(unsent) {}

  void post(int source, int tag);
  void post(std::shared_ptr<Offer> offer, MPI_Message* message);

  // With the MPI's blocking receive. Without the Lock.
  void receive(int source, int tag);

  // It is in the room already.
  void adopt(const MPI_Status& head);

  Task complete(MPI_Status& status);

  void cancel();

 private:
  const View& head_room();
  void listen(int source, int tag);

  Communicator& communicator_;
  Block room_;
  const Unsent* unsent_ = nullptr;
  std::unique_ptr<Listener> listener_;
  std::shared_ptr<Offer> offer_;
  gpu::Stage staged_head_;
  std::optional<View> head_view_;
  Block head_room_;
  Scratch wider_room_;
  std::optional<MPI_Status> arrived_;
  int arrival_error_ = MPI_SUCCESS;
  Pending head_{request_group()};
  bool is_cancelled_ = false;

  // The MPI can truncate a message only in a room below the limit.
  [[nodiscard]] const void* request_group() const {
    return room_.size() >= communicator_.limits().shared_limit
               ? communicator_.channel->request_group()
               : nullptr;
  }
};

}  // namespace sluice::p2p
