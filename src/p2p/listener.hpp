// The receives that may yet get a head, in the order in which the MPI matches them. Heads with one
// envelope come in the order of their descriptors, so a receive takes the first descriptor that is
// left once those before it have taken theirs.
#pragma once

#include "progress/signal.hpp"
#include "transfer/descriptor.hpp"

namespace sluice::p2p {

// Make it under the same Lock as the receive. It lasts until that has its offer or needs none.
class Listener : public Link {
 public:
  explicit Listener(const Envelope& pattern);
  ~Listener();

  // One made before this, which may hold an earlier head with this envelope; or null.
  [[nodiscard]] Listener* earlier_for(const Envelope& envelope) const;

  static bool any_covers(const Envelope& envelope);

  Signal gone;

 private:
  Envelope pattern_;
  List<Listener>& alike_;
  std::uint64_t number_;
};

}  // namespace sluice::p2p
