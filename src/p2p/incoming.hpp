// One message on its way in, to a receive with room for a head. The real receive is clamped to L
// bytes. Only a head has exactly that length, so no payload can be mistaken for one.
#pragma once

#include <memory>

#include "comm/communicator.hpp"
#include "datatype/view.hpp"
#include "gpu/stage.hpp"

namespace sluice::p2p {

// A head that a matched probe has taken out of the MPI's queue.
struct MatchedHead {
  std::shared_ptr<Communicator> communicator;
  std::unique_ptr<Listener> listener;
};

// The place where the mark of a head will land. Against the standard, benchmarks post many receives
// into one buffer, where each head overwrites the marks of the others.
class Landing : Immovable {
 public:
  explicit Landing(const Block& room);
  ~Landing();

  [[nodiscard]] bool is_shared() const;

 private:
  Count address_;
};

// Destroy it under the Lock, unless complete() has ended.
class Incoming : Immovable {
 public:
  Incoming(Communicator& communicator, Block room, int source, int tag);
  Incoming(MatchedHead matched, Block room, MPI_Message* message);

  Task complete(MPI_Status& status);

  void cancel();

 private:
  const View& head_room();

  Communicator& communicator_;
  Block room_;
  std::unique_ptr<Listener> listener_;
  std::unique_ptr<Landing> landing_ = std::make_unique<Landing>(room_);
  gpu::Stage staged_head_;
  std::unique_ptr<View> head_view_;
  Pending head_;
  bool is_cancelled_ = false;
};

}  // namespace sluice::p2p
