// The sending end of the transfers to one rank.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <unordered_map>

#include "datatype/layout.hpp"
#include "transfer/control.hpp"
#include "transfer/unsent.hpp"

namespace sluice {

// MPIs complete a send of up to about this length unreceived, and programs rely on that.
inline constexpr Count kLongestEagerMessage = 256 * kKiB;

class Transfer;

class Outbox : Immovable {
 public:
  Outbox(const Wire& wire, ControlStream& control) : wire_(wire), control_(control) {}

  void hear(const Control& control);
  void take_back(std::uint64_t slots);

  [[nodiscard]] bool is_empty() const { return open_transfers_ == 0; }

 private:
  friend Transfer;

  // What the receiver's MPI may have to keep until the receive is posted.
  struct Load {
    Count chunks = 0;
    Count bytes = 0;
  };

  [[nodiscard]] int free_slot() const;
  bool try_to_push(const Descriptor& descriptor);
  std::shared_ptr<Marker> marker_for(std::uint64_t serial);
  Task release_short_sends();

  const Wire& wire_;
  ControlStream& control_;
  std::uint64_t next_serial_ = 0;
  int open_transfers_ = 0;
  std::unordered_map<std::uint64_t, Transfer*> listening_;  // For more from their receiver.

  std::uint64_t taken_slots_ = 0;
  std::array<Load, kSlots> pushed_{};
  Load unasked_;

  std::uint64_t first_marker_ = 0;
  std::weak_ptr<Marker> markers_;

  List<Transfer> short_sends_;  // Those that may leave a copy if their receiver is late.
  Task releasing_;
};

// Use it under the Lock.
class Transfer : public Link {
 public:
  // With no head.
  Transfer(Outbox& outbox, const Envelope& envelope, Block data, int error);

  // Of a split message. The caller posts `head` from head_data(), and then calls send().
  Transfer(Outbox& outbox, const Envelope& envelope, const Block& message, bool is_synchronous);

  ~Transfer();

  [[nodiscard]] const Descriptor& descriptor() const { return descriptor_; }
  [[nodiscard]] const Block& head_data() const { return head_data_; }

  // Ends when the data is no longer needed.
  Task send(Unsent* unsent = nullptr);

  // Ends when the receiver has answered, or the send should return without it: after release(), or
  // if it `is_eager` and has waited a while. Then is_held() tells which.
  Task await_answer(bool is_eager);
  void release();
  [[nodiscard]] bool is_held() const { return !descriptor_.is_pushed && !answer_; }

  // Unless the receiver answers meanwhile, send() goes on from a copy.
  Task copy_data();

  Pending head;

 private:
  friend Outbox;

  void describe(const Envelope& envelope, Block data);
  void take_answer(const Control& answer);
  Task report_match(bool waits);

  // The memory of all copies, which is bounded unless sends are cancelled.
  static inline Count copied_bytes_ = 0;

  Outbox& outbox_;
  const Counted open_{outbox_.open_transfers_};
  Descriptor descriptor_;
  Block head_data_;
  Block data_;
  std::shared_ptr<Marker> marker_;
  Scratch copy_;
  Count reserved_bytes_ = 0;
  bool is_released_ = false;
  std::optional<Control::Kind> answer_;
  Signal changed_;
  Demand demand_;
  Task offering_;
  std::array<Task, 2> reports_;  // By whether they wait.
};

}  // namespace sluice
