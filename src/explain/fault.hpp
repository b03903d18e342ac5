// The words for a segmentation fault. Not for use in a signal handler.
#pragma once

#include <string>

#include "explain/module.hpp"

namespace sluice::explain_module {

struct FaultExplanation {
  std::string lines;  // Empty if the fault has to do with neither the MPI nor a GPU.
  bool is_at_device = false;
};

FaultExplanation explain_fault(const Fault& fault);

}  // namespace sluice::explain_module
