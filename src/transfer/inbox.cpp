#include "transfer/inbox.hpp"

#include <algorithm>
#include <bit>

#include "log/say.hpp"
#include "transfer/chunk.hpp"

namespace sluice {

Count Offer::length() const {
  return payload_in_head(inbox_.wire_.limits, descriptor) + descriptor.bytes;
}

Task Offer::describe() {
  if (is_described_) co_return;
  const Counted receiving(inbox_.receives_);
  ControlStream::Interest interest(inbox_.control_, ControlStream::Awaited::offer, changed_);
  while (!is_described_) co_await interest.next();
}

void Offer::claim() {
  assert(is_described_ && !is_claimed_);
  is_claimed_ = true;
  changed_.raise();
  inbox_.remove(*this);
}

Task Offer::receive(Block room, const Unsent* unsent) {
  const Counted receiving(inbox_.receives_);
  const bool is_buffered = is_started_;
  if (!is_buffered) co_await fetch(room, unsent);
  while (!is_drained_) co_await changed_.next();
  if (is_tag_clean_) inbox_.control_.give_back(descriptor.slot);
  if (is_buffered && !failure_) co_await store_front_of(copy_, std::move(room), unsent);
  if (failure_) std::rethrow_exception(failure_);
}

Task Offer::discard() {
  const auto self = shared_from_this();
  if (is_started_ || descriptor.is_pushed) {
    co_await receive({});
  } else {
    inbox_.control_.give_back(descriptor.slot);
    inbox_.control_.tell(Control::Kind::drop, descriptor.serial);
  }
}

Task Offer::buffer() {
  copy_ = Scratch(descriptor.bytes);
  return fetch(copy_.block(), nullptr);
}

// A tag on which the MPI has failed is not used again, since chunks may be left with it.
Task Offer::fetch(Block room, const Unsent* unsent) {
  static_assert(kSpareTags == std::numeric_limits<decltype(inbox_.lent_tags_)>::digits);
  is_started_ = true;
  int tag = kFirstSlotTag + descriptor.slot;
  std::uint32_t loan = 0;
  if (descriptor.slot == kNoSlot) {
    while (std::countr_one(inbox_.lent_tags_) == kSpareTags) co_await inbox_.tag_returned_.next();
    const int spare = std::countr_one(inbox_.lent_tags_);
    tag = kFirstSpareTag + spare;
    inbox_.lent_tags_ |= loan = std::uint32_t{1} << spare;
  }
  try {
    co_await receive_chunks(inbox_.wire_, inbox_.control_, descriptor, tag, std::move(room), unsent,
                            failure_);
    is_tag_clean_ = true;
    inbox_.lent_tags_ &= ~loan;
    if (loan != 0) inbox_.tag_returned_.raise_one();
  } catch (const Failure&) {
    failure_ = std::current_exception();
    // The sender must not wait for receives that will never be posted.
    inbox_.control_.tell(Control::Kind::send_chunks, descriptor.serial, tag, descriptor.bytes);
  }
  is_drained_ = true;
  changed_.raise();
}

Task Offer::ask(Control::Kind question) {
  if (head_is_matched() || is_claimed_) co_return;
  head_ = HeadState::unknown;
  inbox_.control_.tell(question, descriptor.serial);
  ControlStream::Interest interest(inbox_.control_, ControlStream::Awaited::answer, changed_);
  const bool waits = question == Control::Kind::tell_when_matched;
  while (!is_claimed_ && (waits ? !head_is_matched() : head_ == HeadState::unknown)) {
    co_await interest.next();
  }
}

void Inbox::hear(const Control& control) {
  if (control.kind == Control::Kind::offer) return file(control.descriptor);
  const auto entry = by_serial_.find(control.descriptor.serial);
  if (entry == by_serial_.end() || entry->second->head_is_matched()) return;
  entry->second->head_ = control.kind == Control::Kind::head_matched ? Offer::HeadState::matched
                                                                     : Offer::HeadState::unmatched;
  entry->second->changed_.raise();
}

std::shared_ptr<Offer> Inbox::offer_in(int slot) {
  std::shared_ptr<Offer>& offer = in_slots_[slot];
  if (!offer) offer = std::make_shared<Offer>(*this);
  return offer;
}

std::shared_ptr<Offer> Inbox::offer_marked(std::uint64_t serial) {
  std::shared_ptr<Offer>& offer = by_serial_[serial];
  if (!offer) offer = std::make_shared<Offer>(*this);
  return offer;
}

// Null if these bytes are no marker, or one that has been used.
std::shared_ptr<Offer> Inbox::offer_named_by(const Marker& marker) {
  const bool is_used = marker.serial < next_marked_ && !by_serial_.contains(marker.serial);
  return marker.is_from(wire_.peer) && !is_used ? offer_marked(marker.serial) : nullptr;
}

Task Inbox::claim(Envelope envelope, Count length, Block head, std::shared_ptr<Offer>& offer) {
  if (const int slot = slot_of_head(wire_.limits, length); slot != kNoSlot) {
    offer = offer_in(slot);
    co_await offer->describe();
    co_return offer->claim();
  }
  Marker marker;
  co_await gpu::copying(slice(head, 0, sizeof marker), bytes_of_object(marker));
  offer = offer_named_by(marker);
  if (offer) co_await offer->describe();
  if (!offer || offer->is_claimed() || offer->descriptor.envelope != envelope) {
    // No correct program gets here, but bandwidth benchmarks do.
    warn_once("shared receive buffer",
              "two receives were pending on one buffer, which MPI forbids. Split messages with "
              "the same source and tag may now be received out of order. Unless the data does not "
              "matter, give each receive its own buffer.");
    co_await find_first(envelope, false, offer);
  }
  offer->claim();
}

std::shared_ptr<Offer> Inbox::next_offer(const Envelope& envelope) {
  return pair_in_turn(envelope, false);
}

std::shared_ptr<Offer> Inbox::pair_in_turn(const Envelope& envelope, bool has_descriptor) {
  const auto entry = in_turn_.try_emplace(envelope).first;
  Offers& offers = entry->second;
  if (offers.empty() || offers.front()->is_described_ == has_descriptor) {
    return offers.emplace_back(std::make_shared<Offer>(*this));
  }
  std::shared_ptr<Offer> offer = std::move(offers.front());
  offers.pop_front();
  if (offers.empty()) in_turn_.erase(entry);
  return offer;
}

void Inbox::file(const Descriptor& descriptor) {
  std::shared_ptr<Offer> offer;
  switch (descriptor.head) {
    case Head::none:
      offer = pair_in_turn(descriptor.envelope, true);
      break;
    case Head::payload:
      offer = offer_in(descriptor.slot);
      if (!descriptor.is_pushed) by_serial_[descriptor.serial] = offer;
      break;
    case Head::marker:
      assert(descriptor.serial >= next_marked_);
      next_marked_ = descriptor.serial + 1;
      offer = offer_marked(descriptor.serial);
      Markers& markers = markers_[descriptor.envelope];
      offer->place_ = markers.offers.insert(markers.offers.end(), offer);
      markers.grown.raise();
      break;
  }
  offer->descriptor = descriptor;
  offer->is_described_ = true;
  offer->changed_.raise();
  if (watcher_ && descriptor.head != Head::none) watcher_(offer);
}

// The caller keeps the offer alive.
void Inbox::remove(const Offer& offer) {
  const Descriptor& descriptor = offer.descriptor;
  if (!descriptor.is_pushed) by_serial_.erase(descriptor.serial);
  if (descriptor.head == Head::payload) return in_slots_[descriptor.slot].reset();
  const auto markers = markers_.find(descriptor.envelope);
  markers->second.offers.erase(offer.place_);
  if (markers->second.offers.empty() && markers->second.waiting == 0) markers_.erase(markers);
}

Task Inbox::find_first(Envelope envelope, bool skips_matched, std::shared_ptr<Offer>& offer) {
  Markers& markers = markers_[envelope];
  const Counted waiting(markers.waiting);
  const auto first = [&] {
    return skips_matched ? std::ranges::find_if_not(markers.offers, &Offer::head_is_matched)
                         : markers.offers.begin();
  };
  while (first() == markers.offers.end()) {
    ControlStream::Interest interest(control_, ControlStream::Awaited::offer, markers.grown);
    co_await interest.next();
  }
  offer = *first();
}

void Inbox::watch(std::function<void(std::shared_ptr<Offer>)> watcher) {
  watcher_ = std::move(watcher);
  watching_.emplace(control_, ControlStream::Awaited::offer, unheeded_);
  std::vector<std::shared_ptr<Offer>> known(in_slots_.begin(), in_slots_.end());
  for (const auto& [serial, offer] : by_serial_) {
    if (offer->descriptor.head == Head::marker) known.push_back(offer);
  }
  for (const auto& offer : known) {
    if (offer && offer->is_described_) watcher_(offer);
  }
}

}  // namespace sluice
