// One message on its way out. If it is split, its first bytes, the head, go on the program's
// communicator and tag, so that the MPI does the matching and keeps the order. The tail is a
// transfer on the channel.
#pragma once

#include <memory>
#include <optional>

#include "comm/communicator.hpp"
#include "datatype/view.hpp"
#include "gpu/stage.hpp"

namespace sluice::p2p {

enum class Mode { standard, synchronous, buffered };

struct Departure {
  Block data;
  int dest = 0;
  int tag = 0;
  Mode mode = Mode::standard;
  bool is_split = false;
  Unsent* unsent = nullptr;  // If a receive waits to overwrite the data.
};

// Use it under the Lock.
class Outgoing : Immovable {
 public:
  // Posts the head, or all of a message that is not split.
  Outgoing(Communicator& communicator, const Departure& departure);

  // Call at once. Ends when the data is no longer needed.
  Task complete(MPI_Status& status);

  void cancel();

 private:
  Communicator& communicator_;
  Departure departure_;
  Count head_length_;
  gpu::Stage staged_head_;
  std::optional<View> head_view_;
  Pending head_;
  bool is_cancelled_ = false;
};

// Sends from the copy of the data, and goes on by itself.
void send_buffered(std::shared_ptr<Communicator> communicator, Departure departure, Scratch copy);

// Without the Lock: until all those have been received, or are with the MPI for good.
void await_buffered_sends();

}  // namespace sluice::p2p
