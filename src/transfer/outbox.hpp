// The sending end of the transfers to one rank. A transfer of one window costs a descriptor more
// than the same chunks sent by hand, and needs nothing further from its sender.
#pragma once

#include "datatype/layout.hpp"
#include "progress/scheduler.hpp"
#include "transfer/descriptor.hpp"
#include "transfer/unsent.hpp"

namespace sluice {

class Outbox : Immovable {
 public:
  explicit Outbox(const Wire& wire) : wire_(wire) {}

  // Takes a descriptor with its envelope, head and error. Ends when the data is no longer needed.
  Task send(Descriptor descriptor, Block data, Pending* head = nullptr, Unsent* unsent = nullptr);

  [[nodiscard]] bool is_empty() const { return open_.empty() && queued_.empty(); }

 private:
  class Ticket;

  void admit();

  const Wire wire_;
  List<Ticket> queued_;
  List<Ticket> open_;  // By serial.
  std::uint64_t open_count_ = 0;
  std::uint64_t next_serial_ = 1;
  std::uint64_t last_posted_ = 0;
  int descriptors_in_flight_ = 0;
};

}  // namespace sluice
