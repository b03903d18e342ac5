// The longest message that this process's network carries, and its part in the job's limit.
#pragma once

#include <string>

#include "base/network.hpp"
#include "settings/limits.hpp"

namespace sluice {

// The one that the MPI had open when it had started.
const Network& network();

// Of one of the agreed limits: "the default", a setting, or whose ceiling it is.
std::string origin_of(Count limit, const Limits& agreed);

// Both the limit and the network, in a sentence.
std::string account_of_limit(const Limits& agreed);

// For a limit that the user has set above this process's ceiling.
std::string warning_of_ceiling(const Limits& agreed);

}  // namespace sluice
