#include "hang/summary.hpp"

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "hang/rank_set.hpp"
#include "hang/verdict.hpp"

namespace sluice::hang {
namespace {

constexpr std::size_t kMostGroups = 6;
constexpr std::size_t kMostCallers = 3;
constexpr std::size_t kMostPostings = 2;

std::vector<std::vector<int>> groups_among(const Standings& standings) {
  std::map<std::tuple<std::string, bool, std::vector<Site>>, std::vector<int>> alike;
  for (const auto& [rank, standing] : standings) {
    std::vector<Site> callers = standing.callers;
    callers.resize(std::min(callers.size(), kMostCallers));
    // Code that runs is at another instruction each time.
    if (standing.call.empty() && !callers.empty()) callers.front().offset = 0;
    alike[{standing.call, standing.is_polling, callers}].push_back(rank);
  }
  std::vector<std::vector<int>> groups;
  groups.reserve(alike.size());
  for (auto& [likeness, ranks] : alike) groups.push_back(std::move(ranks));
  // The odd ones out are the likeliest culprits.
  std::ranges::sort(groups, {},
                    [](const auto& ranks) { return std::pair(ranks.size(), ranks[0]); });
  return groups;
}

std::string description_of(const std::vector<int>& ranks, const Standing& first) {
  std::string lines = text(named_ranks(ranks), ranks.size() == 1 ? " on " + first.host : "", ": ",
                           first.call.empty() ? "outside MPI"
                           : first.is_polling ? "in a loop around "
                                              : "in ",
                           first.call, "\n");
  for (std::size_t i = 0; i < std::min(first.callers.size(), kMostCallers); ++i) {
    lines += text(i == 0 ? "  at " : " < ", first.callers[i].spelt());
  }
  if (!first.callers.empty()) lines += "\n";
  std::vector<std::string> postings;
  for (const Posting& posting : first.awaited) {
    if (postings.empty() || postings.back() != posting.description) {
      postings.push_back(posting.description);
    }
  }
  for (std::size_t i = 0; i < std::min(postings.size(), kMostPostings); ++i) {
    const bool has_more = i + 1 == kMostPostings && postings.size() > kMostPostings;
    lines += text("  rank ", first.rank, ": ", postings[i], has_more ? ", and more\n" : "\n");
  }
  return lines;
}

std::string silent_ranks(const Standings& standings) {
  std::vector<int> silent;
  for (int rank = 0; rank < standings.begin()->second.ranks; ++rank) {
    if (!standings.contains(rank)) silent.push_back(rank);
  }
  if (silent.empty()) return "";
  return named_ranks(silent) + ": no answer (busy with MPI calls, stopped, or out of reach)\n";
}

}  // namespace

std::string summary_of(const Standings& standings) {
  const auto groups = groups_among(standings);
  std::string lines;
  std::vector<int> others;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (i + 1 < kMostGroups || i + 1 == groups.size()) {
      lines += description_of(groups[i], standings.at(groups[i].front()));
    } else {
      others.insert(others.end(), groups[i].begin(), groups[i].end());
    }
  }
  if (!others.empty()) lines += named_ranks(others) + ": elsewhere\n";
  const std::string verdict = verdict_on(standings);
  return text(lines, silent_ranks(standings), verdict.empty() ? "" : "Verdict: ", verdict);
}

}  // namespace sluice::hang
