#include "hang/findings.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "hang/rank_set.hpp"
#include "hang/size_advice.hpp"

namespace sluice::hang {

void Findings::note(Evidence evidence, std::string finding, Count order) {
  all_[evidence].emplace(order, std::move(finding));
}

void Findings::weigh_size(const RankState& state, const Operation& operation, Count age,
                          const std::string& fact) {
  if (has_left(state)) return;
  const Count size = size_at_mpi(state, operation);
  const bool is_large = size >= kFollowedSize;
  if (is_large && age >= circumstances.patience + time_needed(size)) {
    note(Evidence::size,
         text(fact, ", and it has stood still for ", age / 1000,
              " s. Its size is a likely cause.\n", cure_for(state, operation)),
         -size);
  } else if (circumstances.has_ended) {
    if (!is_large || circumstances.was_signalled || !is_largest_yet(state, operation)) return;
    note(Evidence::size,
         text(fact,
              ", and none so large had succeeded. Its size is a likely cause, unless the job "
              "was killed or the MPI names another.\n",
              cure_for(state, operation), "\n", word_on_temporaries(state, operation)),
         -size);
  } else if (is_large) {
    note(Evidence::undecided,
         text(fact, ", for no longer than it may need. It looks healthy so far."), -size);
  } else {
    note(Evidence::doubt, text(fact,
                               ". It is too small for its size to matter, and the records "
                               "do not show why it waits."));
  }
}

bool Findings::is_settled(const RankState& state) const {
  constexpr Count kLongestEnding = 2000;
  if (circumstances.has_ended) return state.still_for >= kLongestEnding;
  return !state.is_moving && !state.is_stopped && state.ending != RankRecord::kGone;
}

std::string Findings::how_to_see_all() const {
  return text(circumstances.has_ended ? "While a job hangs, " : "",
              "`sluice where LAUNCHER ...` reads the ranks on every host.");
}

// Depth first, without recursion: a chain can be as long as the job.
void Findings::find_circle() {
  std::map<int, std::size_t> next_edge;
  std::set<int> finished;
  for (const auto& [start, unused] : waits_for_) {
    std::vector<int> path;
    if (!next_edge.contains(start)) path.push_back(start);
    while (!path.empty()) {
      const auto edges = waits_for_.find(path.back());
      std::size_t& edge = next_edge[path.back()];
      if (edges == waits_for_.end() || edge == edges->second.size()) {
        finished.insert(path.back());
        path.pop_back();
      } else if (const int next = edges->second[edge++]; !next_edge.contains(next)) {
        path.push_back(next);
      } else if (!finished.contains(next)) {
        return note_circle({std::ranges::find(path, next), path.end()});
      }
    }
  }
}

void Findings::note_circle(std::vector<int> circle) {
  constexpr std::size_t kMostShown = 6;
  std::erase_if(circle, [](int node) { return node < 0; });
  std::rotate(circle.begin(), std::ranges::min_element(circle), circle.end());
  std::string chain;
  for (std::size_t i = 0; i < std::min(circle.size(), kMostShown); ++i) {
    chain += text(circle[i], " (", job.states.at(circle[i]).call, ") -> ");
  }
  const auto sends = [&](int rank) { return job.states.at(rank).call.ends_with("end"); };
  note(Evidence::circle,
       text(named_ranks(circle),
            circle.size() == 1 ? " waits for itself: " : " wait for each other in a circle: ",
            chain, circle.size() > kMostShown ? "... -> " : "", circle.front(), ".\n",
            std::ranges::all_of(circle, sends)
                ? "Post the receives first with MPI_Irecv, or use MPI_Sendrecv."
                : "Check the order of their calls, and their tags and communicators."));
}

std::string Findings::lines() const {
  constexpr int kMostAbsences = 3;
  std::string lines;
  const auto say = [&](Evidence evidence) {
    if (!all_.contains(evidence)) return;
    int left = evidence == Evidence::absence ? kMostAbsences : 1;
    for (const auto& [order, finding] : all_.at(evidence)) {
      if (left-- > 0) lines += finding.ends_with('\n') ? finding : finding + "\n";
    }
  };
  if (all_.empty()) return lines;
  // A circle through a collective call is best told from the rank that has not entered it.
  if (all_.begin()->first == Evidence::circle) say(Evidence::absence);
  say(all_.begin()->first);
  if (all_.begin()->first == Evidence::undecided) say(Evidence::absence);
  return lines;
}

}  // namespace sluice::hang
