#include "tool/where.hpp"

#include <unistd.h>

#include <cstdlib>
#include <iostream>

#include "base/archive.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "hang/doorbell.hpp"
#include "hang/summary.hpp"
#include "log/say.hpp"

namespace sluice::tool {
namespace {

int ask_ranks() {
  for (const std::string& line : hang::ask_ranks_here()) write_all(STDOUT_FILENO, line + "\n");
  return EXIT_SUCCESS;
}

int merge_answers() {
  std::map<Key, hang::Standings> jobs;
  for (std::string line; std::getline(std::cin, line);) {
    // A launcher may label each line.
    const auto standing = unpacked<hang::Standing>(line.substr(line.find_last_of(" \t") + 1));
    if (standing) jobs[standing->job][standing->rank] = *standing;
  }
  for (const auto& [job, standings] : jobs) {
    print_to(STDOUT_FILENO, text("a job of ", standings.begin()->second.ranks, " ranks:\n",
                                 hang::summary_of(standings)));
  }
  if (!jobs.empty()) return EXIT_SUCCESS;
  print_to(
      STDERR_FILENO,
      "no rank of yours answered. Run this on a host of the job, or name a launcher that reaches "
      "its hosts. The job must run under Sluice, with SLUICE_EXPLAIN_CRASHES left on.");
  return EXIT_FAILURE;
}

}  // namespace

int look_at_ranks(std::span<const std::string> words) {
  return words.back() == "ask" ? ask_ranks() : merge_answers();
}

}  // namespace sluice::tool
