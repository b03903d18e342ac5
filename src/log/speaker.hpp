// Lets one rank speak for the job, with no help from the MPI, which may be stuck or dying.
//
// The ranks take read locks on single bytes, far past the end, of files that they all can read:
// /dev/null, Sluice's library and the program. That needs no right to write, and leaves nothing
// behind. Where none is on a shared file system with locks, one rank speaks on each host.
#pragma once

#include "base/key.hpp"
#include "base/lifetime.hpp"

namespace sluice {

// True for exactly one of the ranks that ask, which stays the speaker on this topic while it lives.
bool elect_speaker(Key topic);

// While one exists, the ranks that are about to end the job wait.
class Speaking : Immovable {
 public:
  Speaking();
  ~Speaking();
};

// Also gives the launcher time to read what was said: it drops the rest when a job aborts.
void await_speakers();

}  // namespace sluice
