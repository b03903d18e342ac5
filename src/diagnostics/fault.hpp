// The words for a segmentation fault. Not for use in a signal handler.
#pragma once

#include <string>

#include "base/count.hpp"
#include "base/record.hpp"
#include "log/backtrace.hpp"

namespace sluice {

struct Fault {
  StoppedThread thread;
  Count address = 0;
  bool is_raised = false;  // By a handler that came first, so that the address is not known.
  ThreadNotes notes{};
};

struct FaultExplanation {
  std::string lines;  // Empty if the fault has to do with neither the MPI nor a GPU.
  bool is_at_device = false;
};

FaultExplanation explain_fault(const Fault& fault);

}  // namespace sluice
