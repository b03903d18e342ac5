// SLUICE_PACE: bounds how far a rank runs ahead of those that it sends to, by making every so many
// calls synchronous. It wraps the MPI's own functions, so a job without it pays nothing.
#pragma once

#include "base/count.hpp"

namespace sluice::lifecycle {

// Under the Lock. Collectives go by the period of their communicator, on which its ranks agree.
void start_pacing(Count period);

}  // namespace sluice::lifecycle
