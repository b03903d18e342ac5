// A receiver's book of the offers that it has not answered, and of the receives that may hold a
// head that belongs to one.
#pragma once

#include <list>
#include <unordered_map>
#include <vector>

#include "base/lifetime.hpp"
#include "transfer/notice.hpp"

namespace sluice {

struct Offer {
  // What the sender has said about the head.
  enum class Head { unknown, asked, unmatched, matched };

  Notice notice;
  int sender = 0;  // On the channel.
  Head head = Head::unknown;
  bool reserved = false;  // By a matched probe.
};

class OfferBook;

// A receive or a matched probe, from its posting until it has its offer or turns out to need none.
class Listener : Immovable {
 public:
  Listener(OfferBook& book, const Envelope& pattern);
  ~Listener();

  // Later probes pass over this offer.
  void reserve(Offer& offer);

  [[nodiscard]] std::uint64_t number() const { return number_; }

 private:
  friend class OfferBook;

  [[nodiscard]] bool covers(const Envelope& envelope) const;

  OfferBook& book_;
  Envelope pattern_;
  std::uint64_t number_;
  std::uint64_t reserved_id_ = 0;
  std::list<const Listener*>::iterator place_;
};

class OfferBook {
 public:
  void add(const Offer& offer);
  Offer take(const Offer& offer);

  // These return null when there is none. Offers with one envelope keep their order.
  Offer* with_id(const Envelope& envelope, std::uint64_t id);
  Offer* first_with_mark(const Envelope& envelope, std::uint64_t mark);

  // For a listener that has a head but cannot read its mark: the next offer in matching order.
  Offer* next_for(const Listener& listener, const Envelope& envelope);

  // The first `most` offers whose heads may still be in the MPI's queue.
  std::vector<Offer*> unclaimed(const Envelope& envelope, std::size_t most);

  // Those that no listener covers.
  std::vector<Offer*> unwanted();

  // The number that the next listener will get.
  [[nodiscard]] std::uint64_t now() const { return listeners_made_; }

  // Whether a listener from before `time` could have a head with this envelope.
  [[nodiscard]] bool is_covered(const Envelope& envelope, std::uint64_t time) const;

  // The same, without knowing which offer is its own.
  [[nodiscard]] bool is_unsettled(const Envelope& envelope, std::uint64_t time) const;

 private:
  friend class Listener;

  struct Hash {
    std::size_t operator()(const Envelope& envelope) const {
      return mix(envelope.context + envelope.source, envelope.tag);
    }
  };

  template <class Predicate>
  Offer* find(const Envelope& envelope, Predicate matches);

  std::unordered_map<Envelope, std::list<Offer>, Hash> offers_;
  std::list<const Listener*> listeners_;
  std::uint64_t listeners_made_ = 0;
};

}  // namespace sluice
