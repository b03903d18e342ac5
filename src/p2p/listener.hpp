// The receives that may have a head whose offer they have not claimed. A receive does not need them
// to find its tail. They tell whether a head that has left the MPI's queue may still be claimed.
#pragma once

#include "progress/signal.hpp"
#include "transfer/descriptor.hpp"

namespace sluice::p2p {

// Make it under the Lock, no later than the receive. It lasts until that has its offer or needs
// none.
class Listener : public Link {
 public:
  explicit Listener(const Envelope& pattern);
  ~Listener();

  // How many have been made so far.
  static std::uint64_t made();

  // One of the first `made` that could have matched this envelope, or null.
  static Listener* covering(const Envelope& envelope, std::uint64_t made);

  Signal gone;

 private:
  Envelope pattern_;
  List<Listener>& alike_;
  std::uint64_t number_;
};

}  // namespace sluice::p2p
