// One message on its way out. Its first L bytes, the head, go on the program's communicator and
// tag, so that the MPI does the matching and keeps the order. The tail is offered on the channel.
#pragma once

#include <memory>
#include <optional>

#include "comm/communicator.hpp"
#include "datatype/view.hpp"
#include "gpu/stage.hpp"
#include "transfer/stream.hpp"

namespace sluice::p2p {

enum class Mode { standard, synchronous, buffered };

struct Departure {
  Block data;
  int dest = 0;
  int tag = 0;
  Mode mode = Mode::standard;
};

// It lives until the receiver has answered, which may be long after the program's call.
class Outgoing : Immovable {
 public:
  static std::shared_ptr<Outgoing> post(std::shared_ptr<Communicator> communicator,
                                        const Departure& departure);

  explicit Outgoing(std::shared_ptr<Communicator> communicator);
  ~Outgoing();

  // Ends when the program's buffer is no longer needed.
  Task release(MPI_Status& status);

  void cancel();

 private:
  void send_head(const Departure& departure);
  Block marked_head(Block head, Key envelope_key);
  static Task deliver(std::shared_ptr<Outgoing> self);
  Task await_answer();
  void take_copy(Block& data);

  // Gives up everything shared, so that the last owner needs no Lock.
  void end();

  std::shared_ptr<Communicator> communicator_;
  Scratch copy_;
  gpu::Stage staged_head_;
  std::optional<View> head_view_;
  Notice offer_;
  std::optional<Key> open_mark_;
  std::optional<Proposal> proposal_;
  Pending head_;
  bool is_released_ = false;
  bool is_cancelled_ = false;
  std::exception_ptr error_;
};

}  // namespace sluice::p2p
