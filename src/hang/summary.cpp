#include "hang/summary.hpp"

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "hang/rank_set.hpp"

namespace sluice::hang {
namespace {

constexpr std::size_t kMostGroups = 6;
constexpr std::size_t kMostCallers = 3;
constexpr std::size_t kMostOperations = 4;

std::string heading_of(const RankState& state) {
  if (state.is_moving) return "moving";
  return text(state.ending_name.empty() ? "" : text("ended by ", state.ending_name, " "),
              occupation(state));
}

std::vector<std::vector<int>> groups_among(const RankStates& states) {
  std::map<std::tuple<std::string, std::vector<Site>, Key, int>, std::vector<int>> alike;
  for (const auto& [rank, state] : states) {
    std::vector<Site> callers = state.callers;
    callers.resize(state.is_moving ? 0 : std::min(callers.size(), kMostCallers));
    // Code that runs is at another instruction each time.
    if (state.call.empty() && !callers.empty()) callers.front().offset = 0;
    const Operation first =
        state.awaited.empty() || state.is_moving ? Operation{} : state.awaited[0];
    const int root = first.kind == Operation::Kind::collective ? first.peer : 0;
    alike[{heading_of(state), callers, first.scope, root}].push_back(rank);
  }
  std::vector<std::vector<int>> groups;
  groups.reserve(alike.size());
  for (auto& [likeness, ranks] : alike) groups.push_back(std::move(ranks));
  // The odd ones out are the likeliest culprits.
  std::ranges::sort(groups, {},
                    [](const auto& ranks) { return std::pair(ranks.size(), ranks[0]); });
  return groups;
}

std::string operations_of(const JobView& job, const RankState& state) {
  std::string lines;
  for (std::size_t i = 0; i < std::min(state.awaited.size(), kMostOperations); ++i) {
    const std::string words = job.spelt(state, state.awaited[i]);
    if (words != state.call) lines += text("  rank ", state.rank, ": ", words, "\n");
  }
  const std::size_t untold = std::max(state.awaited.size(), kMostOperations) - kMostOperations +
                             std::max(state.unknown_requests, 0);
  return untold > 0 && !lines.empty() ? text(lines, "  and ", untold, " more\n") : lines;
}

std::string description_of(const JobView& job, const std::vector<int>& ranks) {
  const RankState& first = job.states.at(ranks[0]);
  std::string names = named_ranks(ranks);
  if (first.ranks == 0)
    names = (ranks.size() == 1 ? "process" : "processes") + names.substr(names.find(' '));
  std::string lines =
      text(names, ranks.size() == 1 ? " on " + first.host : "", ": ", heading_of(first));
  if (first.is_moving) return lines + "\n";
  Count still_for = kHuge;
  for (const int rank : ranks) still_for = std::min(still_for, job.states.at(rank).still_for);
  lines += still_for >= 1000 ? text(", for at least ", still_for / 1000, " s\n") : "\n";
  const bool is_past_call = !first.last_call.empty() && first.ending_name.empty();
  for (std::size_t i = 0; i < std::min(first.callers.size(), kMostCallers); ++i) {
    lines += text(i > 0          ? " < "
                  : is_past_call ? text("  since the ", first.last_call, " at ")
                                 : "  at ",
                  first.callers[i].spelt());
  }
  return text(lines, first.callers.empty() ? "" : "\n", operations_of(job, first));
}

std::string unseen_ranks(const RankStates& states) {
  std::vector<int> unseen;
  for (int rank = 0; rank < states.rbegin()->second.ranks; ++rank) {
    if (!states.contains(rank)) unseen.push_back(rank);
  }
  return unseen.empty() ? "" : named_ranks(unseen) + ": not seen from here\n";
}

}  // namespace

std::string summary_of(const RankStates& states, const Circumstances& circumstances) {
  const JobView job(states);
  const auto groups = groups_among(states);
  std::string lines;
  std::vector<int> others;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (i + 1 < kMostGroups || i + 1 == groups.size()) {
      lines += description_of(job, groups[i]);
    } else {
      others.insert(others.end(), groups[i].begin(), groups[i].end());
    }
  }
  if (!others.empty()) lines += named_ranks(others) + ": elsewhere\n";
  const std::string verdict = verdict_on(job, circumstances);
  return text(lines, unseen_ranks(states), verdict.empty() ? "" : "Verdict: ", verdict);
}

std::string last_word_on(const RankStates& states, const Circumstances& circumstances) {
  // A rank in Finalize is only waiting for the others.
  const bool is_of_note = std::ranges::any_of(states, [](const auto& entry) {
    const RankState& state = entry.second;
    return !has_left(state) || (!state.failed.empty() && state.last_call != "MPI_Finalize");
  });
  if (!is_of_note) return "";
  return "the job ended before MPI_Finalize. Where its ranks stood:\n" +
         summary_of(states, circumstances);
}

}  // namespace sluice::hang
