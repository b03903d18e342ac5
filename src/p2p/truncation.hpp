// A receive that is too small for a head never reaches the engine, and the MPI truncates the head.
// Its tail is then left over, and its sender waits. So for a while after any truncation, a rank
// looks for tails whose heads are gone, and takes them off their senders' hands.
#pragma once

#include "real.hpp"

namespace sluice::p2p {

[[gnu::cold]] int note_receive_error(int error);

// Passes on the result of a call that completes receives.
inline int noting_truncation(int result) {
  return result > MPI_SUCCESS ? note_receive_error(result) : result;
}

}  // namespace sluice::p2p
