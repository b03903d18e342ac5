// The longest message that this process's network carries, and its part in the job's limit.
#pragma once

#include <string>

#include "settings/limits.hpp"

namespace sluice {

struct Network {
  Count ceiling = kHuge;  // The longest message that it carries.
  std::string name;       // As in "libfabric's provider psm3".

  [[nodiscard]] bool is_known() const { return !name.empty(); }
};

// Only Open MPI's libfabric transport passes on a message of any length whole, so only there is a
// network known. Ask after Init.
const Network& network();

// Of one of the agreed limits: "the default", a setting, or whose ceiling it is.
std::string origin_of(Count limit, const Limits& agreed);

// Both the limit and the network, in a sentence.
std::string account_of_limit(const Limits& agreed);

// For a limit that the user has set above this process's ceiling.
std::string warning_of_ceiling(const Limits& agreed);

}  // namespace sluice
