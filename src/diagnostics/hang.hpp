// The words for a call that is stuck.
#pragma once

#include <string>
#include <vector>

#include "diagnostics/signature.hpp"
#include "log/meter.hpp"

namespace sluice {

// A call, with what only its own thread may ask the MPI about it.
struct Posting {
  RecordedCall call;
  Count bytes = 0;             // Of its largest buffer, as far as that is known.
  std::string communicator{};  // Empty for the world.

  // On the thread of the call.
  void ask_mpi();

  [[nodiscard]] std::string description() const;
};

// "1024 of 4096 bytes done"
std::string progress_of(const Posting& posting, const Meter& meter);

// The likely cause and the cure. `meter` is that of the call, or of one that it waits for.
std::string diagnosis(const Posting& posting, const Meter& meter);

}  // namespace sluice
