// One message on its way out. If it is split, a head goes on the program's communicator and tag, so
// that the MPI does the matching and keeps the order. The rest is a transfer on the channel.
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
  Outgoing(std::shared_ptr<Communicator> communicator, const Departure& departure);

  ~Outgoing();

  // Call at once. Ends when the data is no longer needed.
  Task complete(MPI_Status& status);

  void cancel();

 private:
  struct Parts;

  static Task go_on_alone(std::unique_ptr<Parts> parts);

  Departure departure_;
  std::unique_ptr<Parts> unstarted_;
  Parts* running_ = nullptr;  // They go with the task, under the Lock.
  bool is_cancelled_ = false;
};

}  // namespace sluice::p2p
