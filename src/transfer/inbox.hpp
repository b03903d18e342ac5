// The receiving end of the transfers from one rank. Offers stay with the MPI until one is wanted,
// and are then read in order, so that no queue of the MPI's has to be searched far.
#pragma once

#include <array>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <unordered_map>

#include "datatype/layout.hpp"
#include "transfer/control.hpp"
#include "transfer/unsent.hpp"

namespace sluice {

class Inbox;

// A transfer, from when its descriptor has come or a receive has begun to wait for that.
class Offer : public std::enable_shared_from_this<Offer>, Immovable {
 public:
  explicit Offer(Inbox& inbox) : inbox_(inbox) {}

  [[nodiscard]] bool is_claimed() const { return is_claimed_; }
  [[nodiscard]] bool head_is_matched() const { return head_ == HeadState::matched; }

  // Of the whole message.
  [[nodiscard]] Count length() const;

  // Ends when the descriptor has come.
  Task describe();

  // For the one receive that has its head. Needs the descriptor.
  void claim();

  // One of these ends the transfer. What does not fit the room is dropped.
  Task receive(Block room, const Unsent* unsent = nullptr);
  Task discard();

  // Takes the data off the sender's hands, into a copy from which receive() serves it.
  Task buffer();

  // These ask the sender of a held transfer whose head is synchronous, and end early if the offer
  // is claimed. The first ends when the head is matched, and the second as soon as it has an
  // answer.
  Task await_match() { return ask(Control::Kind::tell_when_matched); }
  Task check_match() { return ask(Control::Kind::tell_if_matched); }

  Descriptor descriptor;

 private:
  friend Inbox;

  enum class HeadState { unknown, unmatched, matched };

  Task fetch(Block room, const Unsent* unsent);
  Task ask(Control::Kind question);

  Inbox& inbox_;
  bool is_described_ = false;
  bool is_claimed_ = false;
  bool is_started_ = false;
  bool is_drained_ = false;
  bool is_tag_clean_ = false;
  std::exception_ptr failure_;
  HeadState head_ = HeadState::unknown;
  std::list<std::shared_ptr<Offer>>::iterator place_;  // Among the markers with its envelope.
  Scratch copy_;
  Signal changed_;
};

class Inbox : Immovable {
 public:
  Inbox(const Wire& wire, ControlStream& control) : wire_(wire), control_(control) {}

  void hear(const Control& control);

  // The offer that a head with payload names. Its descriptor may be yet to come.
  std::shared_ptr<Offer> offer_in(int slot);

  // Claims the offer that a head of this length names. Only a marker is read from `head`.
  Task claim(Envelope envelope, Count length, Block head, std::shared_ptr<Offer>& offer);

  // The next with this envelope and no head, for good.
  std::shared_ptr<Offer> next_offer(const Envelope& envelope);

  // Finds the first offer with this envelope whose marker is not known to be matched.
  Task find_marked(Envelope envelope, std::shared_ptr<Offer>& offer) {
    return find_first(envelope, true, offer);
  }

  // From now on, calls that for each unclaimed offer that has a head: those here, and those to
  // come.
  void watch(std::function<void(std::shared_ptr<Offer>)> watcher);
  [[nodiscard]] bool is_watched() const { return watcher_ != nullptr; }

  // Whether a receive is waiting for some transfer's descriptor or chunks.
  [[nodiscard]] bool is_receiving() const { return receives_ > 0; }

 private:
  friend Offer;

  using Offers = std::list<std::shared_ptr<Offer>>;

  struct Markers {
    Offers offers;
    Signal grown;
    int waiting = 0;
  };

  std::shared_ptr<Offer> offer_marked(std::uint64_t serial);
  std::shared_ptr<Offer> offer_named_by(const Marker& marker);
  Task find_first(Envelope envelope, bool skips_matched, std::shared_ptr<Offer>& offer);
  void file(const Descriptor& descriptor);
  std::shared_ptr<Offer> pair_in_turn(const Envelope& envelope, bool has_descriptor);
  void remove(const Offer& offer);

  const Wire& wire_;
  ControlStream& control_;
  std::array<std::shared_ptr<Offer>, kSlots> in_slots_;
  std::unordered_map<std::uint64_t, std::shared_ptr<Offer>> by_serial_;  // Those with heads.
  std::unordered_map<Envelope, Markers, Envelope::Hash> markers_;
  std::uint64_t next_marked_ = 0;  // The offers of all markers below this serial number have come.
  // Those with no head. Either all of an envelope's lack a descriptor, or all lack a receive.
  std::unordered_map<Envelope, Offers, Envelope::Hash> in_turn_;
  std::uint32_t lent_tags_ = 0;
  Signal tag_returned_;
  int receives_ = 0;
  std::function<void(std::shared_ptr<Offer>)> watcher_;
  Signal unheeded_;
  std::optional<ControlStream::Interest> watching_;
};

}  // namespace sluice
