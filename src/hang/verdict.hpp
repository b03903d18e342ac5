// Why a job hangs or has ended, as far as its ranks together show. It gives a cause only on
// evidence, and otherwise says what is not known.
#pragma once

#include <string>

#include "hang/job_view.hpp"

namespace sluice::hang {

struct Circumstances {
  bool has_ended = false;
  bool was_signalled = false;      // From outside, as at a time limit.
  bool ran_out_of_memory = false;  // The kernel has just killed a process on this host for that.

  // In milliseconds. A transfer is stuck once it has taken this much longer than its size needs.
  Count patience = 5000;
};

// A few lines, or none.
std::string verdict_on(const JobView& job, const Circumstances& circumstances);

}  // namespace sluice::hang
