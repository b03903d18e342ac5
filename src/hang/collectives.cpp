// Judges ranks that wait in collective calls.
#include <algorithm>
#include <array>
#include <tuple>

#include "base/text.hpp"
#include "hang/findings.hpp"
#include "hang/rank_set.hpp"

namespace sluice::hang {
namespace {

// No rank can leave these before all have entered. From the others it can.
bool holds_all_ranks(const std::string& call) {
  return std::ranges::any_of(std::array{"MPI_Barrier", "MPI_All", "MPI_Reduce_scatter"},
                             [&](const char* prefix) { return call.starts_with(prefix); });
}

// One collective call, and where each of its ranks is.
class Gathering {
 public:
  Gathering(Findings& findings, const RankState& first, const Operation& call)
      : findings_(findings), job_(findings.job), first_(first), call_(call) {
    const std::vector<int> members = job_.members(call.scope);
    has_unseen_ = std::ssize(members) < first.scopes.at(call.scope).size;
    for (const int rank : members) place(job_.states.at(rank));
  }

  [[nodiscard]] const std::vector<int>& present() const { return present_; }

  // `crowds` has, for each rank in a collective call, how many are in that call with it.
  void judge(int node, const std::map<int, std::size_t>& crowds) {
    if (absent_.empty()) return judge_attended();
    if (!findings_.is_settled(first_)) return;
    for (const int rank : present_) {
      const RankState& state = job_.states.at(rank);
      if (findings_.is_settled(state) && !state.is_polling && !state.has_threads &&
          !state.awaits_any) {
        findings_.add_wait(rank, node);
      }
    }
    std::map<std::string, std::vector<int>> by_reason;
    for (const auto& [rank, reason] : absent_) {
      findings_.add_wait(node, rank);
      // Of two calls that wait for each other's ranks, the one with fewer is the odd one.
      if (!crowds.contains(rank) || crowds.at(rank) <= present_.size())
        by_reason[reason].push_back(rank);
    }
    for (const auto& [reason, ranks] : by_reason) {
      findings_.note(Evidence::absence,
                     text(named_ranks(ranks), ranks.size() == 1 ? " has" : " have", reason),
                     std::ssize(ranks));
    }
  }

 private:
  [[nodiscard]] const Operation* part_of(const RankState& member, bool is_counted) const {
    for (const auto* operations : {&member.awaited, &member.posted}) {
      for (const Operation& other : *operations) {
        const bool is_same =
            other.kind == call_.kind && other.scope == call_.scope &&
            (is_counted ? other.ordinal == call_.ordinal : other.call == call_.call);
        if (is_same) return &other;
      }
    }
    return nullptr;
  }

  void place(const RankState& member) {
    const Membership& theirs = member.scopes.at(call_.scope);
    const bool is_counted = call_.ordinal > 0 && member.follows_all == first_.follows_all;
    const Operation* const part = part_of(member, is_counted);
    const bool has_entered = is_counted ? theirs.collectives >= call_.ordinal : part != nullptr;
    if (is_counted && has_entered) compare(member, theirs);
    if (part != nullptr && has_left(member)) {
      absent_[member.rank] =
          text(" begun this ", call_.call, " (now ", occupation(member), "), and may hold it up.");
    } else if (part != nullptr) {
      present_.push_back(member.rank);
      age_ = std::min({age_, member.still_for, part->is_followed ? part->age : kHuge});
      if (part->weight > largest_->weight)
        std::tie(largest_, largest_rank_) = std::pair(part, &member);
      if (part->peer != call_.peer) note_other_root(member, part->peer, is_counted);
    } else if (!has_entered && (is_counted || holds_all_ranks(call_.call))) {
      absent_[member.rank] =
          text(" not entered this ", call_.call, " (now ", whereabouts(member), ").");
    } else if (!has_entered && member.call.empty()) {
      absent_[member.rank] = text(" not entered this ", call_.call, " or left it already (now ",
                                  occupation(member), ").");
    } else if (!has_entered) {
      is_in_doubt_ = true;
    }
  }

  [[nodiscard]] std::string whereabouts(const RankState& member) const {
    const bool is_alike = member.call == call_.call && !member.is_moving &&
                          member.awaited.size() == 1 && member.awaited[0].scope != call_.scope;
    if (!is_alike) return occupation(member);
    const std::string scope = job_.spelt_scope(member, member.awaited[0].scope);
    return text("in one on another communicator, ", scope.empty() ? "MPI_COMM_WORLD" : scope);
  }

  // With what the member gave to its call of the same ordinal, which it may have left.
  void compare(const RankState& member, const Membership& theirs) {
    const auto& latest = first_.scopes.at(call_.scope).latest;
    if (!theirs.latest.contains(call_.ordinal) || !latest.contains(call_.ordinal)) {
      is_in_doubt_ = true;
      return;
    }
    const Membership::Collective& own = latest.at(call_.ordinal);
    const Membership::Collective& other = theirs.latest.at(call_.ordinal);
    // The large-count form of a call matches the plain one.
    const bool is_same_call = other.call == own.call || other.call == own.call + "_c" ||
                              own.call == other.call + "_c" ||
                              own.call.starts_with("MPI_Comm_spawn");
    if (!is_same_call) {
      findings_.note(Evidence::mismatch,
                     text("rank ", member.rank, " called ", other.call, " where rank ", first_.rank,
                          " called ", own.call, "."));
    } else if (other.root != own.root) {
      note_other_root(member, other.root, true);
    } else if (other.weight != own.weight) {
      findings_.note(Evidence::mismatch, text("the amounts of this ", own.call, " differ: ",
                                              own.weight, " bytes on rank ", first_.rank, ", and ",
                                              other.weight, " on rank ", member.rank, "."));
    }
  }

  // Calls that were not counted may be different ones.
  void note_other_root(const RankState& member, int root, bool is_counted) {
    is_in_doubt_ = true;
    if (!is_counted && !(findings_.is_settled(first_) && findings_.is_settled(member))) return;
    findings_.note(is_counted ? Evidence::mismatch : Evidence::doubt,
                   text("the roots of this ", call_.call, " differ: rank ", first_.rank, " gave ",
                        call_.peer, ", and rank ", member.rank, " gave ", root, "."),
                   is_counted ? 0 : -kHuge);
  }

  void judge_attended() {
    const auto moves = [this](int rank) { return job_.states.at(rank).is_moving; };
    if (has_unseen_ && findings_.is_settled(first_)) {
      findings_.note(call_.weight >= kFollowedSize ? Evidence::undecided : Evidence::doubt,
                     text("whether all ranks have entered this ", call_.call, " is not known.\n",
                          findings_.how_to_see_all()),
                     -call_.weight);
    }
    // A file system may take any time. And a call among several may be complete.
    if (has_unseen_ || is_in_doubt_ || call_.call.starts_with("MPI_File") ||
        !is_surely_pending(first_, call_) || std::ranges::any_of(present_, moves)) {
      return;
    }
    findings_.weigh_size(
        *largest_rank_, *largest_, age_,
        text("every rank has entered the ", job_.spelt(*largest_rank_, *largest_)));
  }

  Findings& findings_;
  const JobView& job_;
  const RankState& first_;
  const Operation& call_;
  const Operation* largest_ = &call_;
  const RankState* largest_rank_ = &first_;
  std::vector<int> present_;
  std::map<int, std::string> absent_;
  Count age_ = kHuge;
  bool has_unseen_ = false;
  bool is_in_doubt_ = false;
};

}  // namespace

void judge_collectives(Findings& findings) {
  std::map<std::tuple<Key, Count, std::string>, Gathering> gatherings;
  for (const auto& [rank, state] : findings.job.states) {
    for (const Operation& call : state.awaited) {
      if (call.kind != Operation::Kind::collective || !state.scopes.contains(call.scope)) continue;
      gatherings.try_emplace({call.scope, call.ordinal, call.call}, findings, state, call);
    }
  }
  std::map<int, std::size_t> crowds;
  for (const auto& [key, gathering] : gatherings) {
    for (const int rank : gathering.present()) crowds[rank] = gathering.present().size();
  }
  int node = 0;
  for (auto& [key, gathering] : gatherings) gathering.judge(--node, crowds);
}

}  // namespace sluice::hang
