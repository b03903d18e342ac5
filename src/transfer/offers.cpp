#include "transfer/offers.hpp"

#include <algorithm>

#include "mpi/abi.hpp"

namespace sluice {

Listener::Listener(OfferBook& book, const Envelope& pattern)
    : book_(book),
      pattern_(pattern),
      number_(book.listeners_made_++),
      place_(book.listeners_.insert(book.listeners_.end(), this)) {}

Listener::~Listener() {
  if (Offer* offer = reserved_id_ != 0 ? book_.with_id(pattern_, reserved_id_) : nullptr) {
    offer->reserved = false;
  }
  book_.listeners_.erase(place_);
}

void Listener::reserve(Offer& offer) {
  offer.reserved = true;
  reserved_id_ = offer.notice.id;
}

bool Listener::covers(const Envelope& envelope) const {
  return pattern_.context == envelope.context &&
         (pattern_.source == MPI_ANY_SOURCE || pattern_.source == envelope.source) &&
         (pattern_.tag == MPI_ANY_TAG || pattern_.tag == envelope.tag);
}

void OfferBook::add(const Offer& offer) { offers_[offer.notice.envelope].push_back(offer); }

Offer OfferBook::take(const Offer& offer) {
  const Offer taken = offer;
  const auto queue = offers_.find(offer.notice.envelope);
  std::list<Offer>& offers = queue->second;
  offers.erase(std::find_if(offers.begin(), offers.end(),
                            [&](const Offer& other) { return &other == &offer; }));
  if (offers.empty()) offers_.erase(queue);
  return taken;
}

template <class Predicate>
Offer* OfferBook::find(const Envelope& envelope, Predicate matches) {
  const auto queue = offers_.find(envelope);
  if (queue == offers_.end()) return nullptr;
  const auto offer = std::find_if(queue->second.begin(), queue->second.end(), matches);
  return offer == queue->second.end() ? nullptr : &*offer;
}

Offer* OfferBook::with_id(const Envelope& envelope, std::uint64_t id) {
  return find(envelope, [id](const Offer& offer) { return offer.notice.id == id; });
}

Offer* OfferBook::first_with_mark(const Envelope& envelope, std::uint64_t mark) {
  return find(envelope, [mark](const Offer& offer) { return offer.notice.mark == mark; });
}

Offer* OfferBook::next_for(const Listener& listener, const Envelope& envelope) {
  if (listener.reserved_id_ != 0) return with_id(envelope, listener.reserved_id_);
  if (is_unsettled(envelope, listener.number_)) return nullptr;
  return find(envelope, [](const Offer& offer) { return !offer.reserved; });
}

std::vector<Offer*> OfferBook::unclaimed(const Envelope& envelope, std::size_t most) {
  std::vector<Offer*> found;
  find(envelope, [&](Offer& offer) {
    if (!offer.reserved && offer.head != Offer::Head::matched) found.push_back(&offer);
    return found.size() == most;
  });
  return found;
}

std::vector<Offer*> OfferBook::unwanted() {
  std::vector<Offer*> found;
  for (auto& [envelope, offers] : offers_) {
    if (is_covered(envelope, now())) continue;
    for (Offer& offer : offers) found.push_back(&offer);
  }
  return found;
}

bool OfferBook::is_covered(const Envelope& envelope, std::uint64_t time) const {
  return std::any_of(listeners_.begin(), listeners_.end(), [&](const Listener* listener) {
    return listener->number_ < time && listener->covers(envelope);
  });
}

bool OfferBook::is_unsettled(const Envelope& envelope, std::uint64_t time) const {
  return std::any_of(listeners_.begin(), listeners_.end(), [&](const Listener* listener) {
    return listener->number_ < time && listener->reserved_id_ == 0 && listener->covers(envelope);
  });
}

}  // namespace sluice
