#pragma once

#include "base/count.hpp"

namespace sluice {

// How far a buffer that starts at `address` can reach: to the end of the accessible memory there,
// or of its malloc block where that can be told. It may really end sooner.
Count furthest_end(Count address, Access access);

}  // namespace sluice
