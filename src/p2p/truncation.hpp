// A receive that is too small for a head never reaches the engine, and the MPI truncates the head.
// No other receive can get its tail, but its sender waits. The error does not tell whose message it
// was, so from its first truncation on a rank looks at every transfer that it is offered.
#pragma once

#include "real.hpp"

namespace sluice::p2p {

[[gnu::cold]] int note_receive_error(int error);

// Passes on the result of a call that completes receives.
inline int noting_truncation(int result) {
  return result > MPI_SUCCESS ? note_receive_error(result) : result;
}

}  // namespace sluice::p2p
