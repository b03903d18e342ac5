// The commands that look at the ranks of a running job.
//
//   sluice-tool where ask     prints a line for each of the user's ranks on this host
//   sluice-tool where merge   reads such lines, and prints where each job stands
#pragma once

#include <span>
#include <string>

namespace sluice::tool {

// The first word names the command. Returns the exit status.
int look_at_ranks(std::span<const std::string> words);

}  // namespace sluice::tool
