// The receiving end of the transfers from one rank. Descriptors stay with the MPI until one is
// wanted, and are then read in order, so that no queue of the MPI's has to be searched far.
#pragma once

#include <list>
#include <memory>
#include <unordered_map>

#include "datatype/layout.hpp"
#include "progress/scheduler.hpp"
#include "transfer/descriptor.hpp"
#include "transfer/unsent.hpp"

namespace sluice {

// A transfer whose descriptor has been read.
class Offer : public Link, public std::enable_shared_from_this<Offer> {
 public:
  Offer(const Wire& wire, Lifetime lifetime, const Descriptor& its_descriptor)
      : descriptor(its_descriptor), wire_(wire), lifetime_(lifetime) {}

  // What does not fit is dropped.
  Task receive(Block room, const Unsent* unsent = nullptr);

  // Takes the data off the sender's hands: for good, or into a copy from which receive() serves it.
  void discard();
  void buffer();

  [[nodiscard]] bool is_started() const { return is_started_; }
  [[nodiscard]] std::uint64_t serial() const { return descriptor.serial; }

  const Descriptor descriptor;
  Signal drained;  // Its chunks have left the MPI, and their tag is free.

 private:
  Task receive_chunks(Block room, const Unsent* unsent = nullptr);
  static Task drain(std::shared_ptr<Offer> self);

  const Wire& wire_;
  Lifetime lifetime_;
  bool is_started_ = false;
  Scratch copy_;
};

class Inbox : Immovable {
 public:
  Inbox(const Wire& wire, Lifetime lifetime) : wire_(wire), lifetime_(lifetime) {}

  // The first offer with this envelope and length of head, or null if it has not been read.
  [[nodiscard]] const Offer* find(const Envelope& envelope, Count head) const;

  // The same, for good. The heads of any offers before it were cancelled or truncated.
  std::shared_ptr<Offer> take(const Envelope& envelope, Count head);

  // For a task: reads on until another offer with this envelope has come.
  Signal::Wait next_offer(const Envelope& envelope);

  // For a caller that polls.
  void read_more();

  // The first offer of each envelope.
  [[nodiscard]] std::vector<std::shared_ptr<Offer>> first_offers() const;

  // Whether some transfer has begun to arrive and is not through.
  [[nodiscard]] bool is_receiving() const;

 private:
  struct Queue {
    std::list<std::shared_ptr<Offer>> offers;
    Signal grown;
    std::size_t waiting = 0;
  };

  struct Read {
    explicit Read(const Wire& wire) : request(wire.group()) {}

    Descriptor descriptor;
    Pending request;
  };

  void post_reads(std::size_t wanted);
  Task file_descriptors();

  const Wire wire_;
  const Lifetime lifetime_;
  List<Offer> undrained_;  // By serial.
  std::unordered_map<Envelope, Queue, Envelope::Hash> queues_;
  std::size_t waiting_ = 0;
  std::list<Read> reads_;
  Signal read_posted_;
  int error_ = MPI_SUCCESS;
  Task reader_ = file_descriptors();
};

}  // namespace sluice
