// The commands that read the ranks' records.
//
//   sluice-tool where ask [--job=ID] [--pid=PID]   prints a line for each rank on this host
//   sluice-tool where merge                        reads such lines, and prints where each job
//   stands sluice-tool watch PID                          see tool/watch.hpp
#pragma once

#include <span>
#include <string>

namespace sluice::tool {

// The first word names the command. Returns the exit status.
int look_at_ranks(std::span<const std::string> words);

}  // namespace sluice::tool
