#include "hang/job_view.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "hang/rank_set.hpp"

namespace sluice::hang {
namespace {

using Kind = Operation::Kind;

bool admits(int wanted, int given) { return wanted == given || wanted == Operation::kAny; }

Count length_of_series(const RankState& state, Key scope, bool sends, int peer, int tag) {
  const auto entry = state.series.find(SeriesRecord::key_of(scope, sends, peer, tag));
  return entry != state.series.end() ? entry->second : 0;
}

// How many of the messages from one rank to another, with one tag, each end has posted.
struct Series {
  Series(const RankState& sender, const RankState& receiver, Key scope, int tag)
      : is_known(sender.has_all_counts && receiver.has_all_counts &&
                 sender.follows_all == receiver.follows_all && tag != Operation::kAny),
        is_exact(is_known && sender.follows_all) {
    const int source = rank_in(sender, scope);
    const auto received = [&](int peer, int its_tag) {
      return length_of_series(receiver, scope, false, peer, its_tag);
    };
    sends = length_of_series(sender, scope, true, rank_in(receiver, scope), tag);
    receives = received(source, tag);
    wildcards = received(Operation::kAny, tag) + received(source, Operation::kAny) +
                received(Operation::kAny, Operation::kAny);
  }

  bool is_known;
  bool is_exact;  // Else small sends went uncounted, and may have met counted receives.
  Count sends = 0;
  Count receives = 0;
  Count wildcards = 0;  // Receives that may have taken one of them.
};

bool meet(const JobView::End& send, const JobView::End& receive) {
  const Operation& sent = *send.operation;
  const Operation& wanted = *receive.operation;
  if (sent.kind != Kind::send || wanted.kind != Kind::receive || sent.scope != wanted.scope ||
      sent.peer != rank_in(*receive.rank, sent.scope) || !admits(wanted.tag, sent.tag) ||
      !admits(wanted.peer, rank_in(*send.rank, sent.scope))) {
    return false;
  }
  if (is_surely_pending(*send.rank, sent) && is_surely_pending(*receive.rank, wanted)) return true;
  // An earlier one of the series is done with, though the program has yet to ask.
  const Series series(*send.rank, *receive.rank, sent.scope, sent.tag);
  const bool has_wildcard = wanted.peer == Operation::kAny || wanted.tag == Operation::kAny;
  if (!series.is_known || has_wildcard || sent.ordinal == 0 || wanted.ordinal == 0) return true;
  return sent.ordinal <= wanted.ordinal + series.wildcards &&
         (!series.is_exact || sent.ordinal >= wanted.ordinal);
}

}  // namespace

JobView::JobView(const RankStates& all) : states(all) {
  for (const auto& [rank, state] : states) {
    for (const auto& [key, membership] : state.scopes) members_[key][membership.rank] = &state;
    for (const auto* operations : {&state.awaited, &state.posted}) {
      for (const Operation& send : *operations) {
        if (send.kind == Kind::send) sends_to_[{send.scope, send.peer}].push_back({&state, &send});
      }
    }
  }
}

const RankState* JobView::member(Key scope, int rank) const {
  const auto all = members_.find(scope);
  return all != members_.end() && all->second.contains(rank) ? all->second.at(rank) : nullptr;
}

std::vector<int> JobView::members(Key scope) const {
  std::vector<int> ranks;
  if (const auto all = members_.find(scope); all != members_.end()) {
    for (const auto& [place, state] : all->second) ranks.push_back(state->rank);
  }
  return ranks;
}

JobView::End JobView::other_end_of(const RankState& own, const Operation& operation) const {
  const End self{&own, &operation};
  if (operation.scope == 0) return {};
  if (operation.kind == Kind::receive) {
    const auto sends = sends_to_.find({operation.scope, rank_in(own, operation.scope)});
    if (sends == sends_to_.end()) return {};
    const auto found =
        std::ranges::find_if(sends->second, [&](const End& send) { return meet(send, self); });
    return found != sends->second.end() ? *found : End{};
  }
  const RankState* const peer = member(operation.scope, operation.peer);
  if (peer == nullptr) return {};
  for (const auto* operations : {&peer->awaited, &peer->posted}) {
    for (const Operation& receive : *operations) {
      if (meet(self, {peer, &receive})) return {peer, &receive};
    }
  }
  return {};
}

OtherEnd JobView::has_other_end(const RankState& own, const Operation& operation) const {
  if (other_end_of(own, operation).rank != nullptr) return OtherEnd::posted;
  const RankState* const peer = member(operation.scope, operation.peer);
  if (peer == nullptr) return OtherEnd::unknown;
  const bool sends = operation.kind == Kind::send;
  const bool is_sure = is_surely_pending(own, operation) && peer->has_all_requests;
  const Series series(sends ? own : *peer, sends ? *peer : own, operation.scope, operation.tag);
  if (series.is_known && operation.ordinal > 0) {
    const Count ordinal = operation.ordinal;
    if (sends && series.receives + series.wildcards < ordinal) return OtherEnd::missing;
    if (sends && series.receives >= ordinal && !is_sure) return OtherEnd::posted;
    if (!sends && series.sends >= ordinal + series.wildcards) return OtherEnd::posted;
    if (!sends && series.sends < ordinal && series.is_exact) return OtherEnd::missing;
  }
  return is_sure ? OtherEnd::missing : OtherEnd::unknown;
}

std::string JobView::spelt_peer(const Operation& operation) const {
  if (operation.peer == Operation::kAny) return "any rank";
  if (operation.scope == RankRecord::kWorld) return text("rank ", operation.peer);
  const RankState* const peer = member(operation.scope, operation.peer);
  if (peer != nullptr && peer->rank == operation.peer) return text("rank ", peer->rank);
  return peer != nullptr ? text("rank ", peer->rank, " (", operation.peer, " there)")
                         : text("its rank ", operation.peer);
}

std::string JobView::spelt_scope(const RankState& own, Key scope) const {
  if (scope == RankRecord::kWorld) return "";
  if (!own.scopes.contains(scope)) return "a communicator that is not followed";
  const Membership& membership = own.scopes.at(scope);
  if (!membership.name.empty()) return text("\"", membership.name, "\"");
  const std::vector<int> seen = members(scope);
  const Count others = membership.size - std::ssize(seen);
  return text("a group of ", named_ranks(seen), others > 0 ? text(" and ", others, " more") : "");
}

std::string JobView::spelt(const RankState& own, const Operation& operation) const {
  const Kind kind = operation.kind;
  std::string words = operation.call;
  if (operation.bytes > 0) {
    words += text(kind == Kind::receive ? " of up to " : " of ", operation.bytes, " bytes",
                  operation.bytes < operation.weight ? " a rank" : "");
  }
  if (kind == Kind::send || kind == Kind::receive || kind == Kind::probe) {
    words += text(kind == Kind::send ? " to " : " from ", spelt_peer(operation), ", ",
                  operation.tag == Operation::kAny ? "any tag" : text("tag ", operation.tag));
  } else if (operation.peer >= 0 && kind != Kind::other) {
    words += text(kind == Kind::collective ? " rooted at " : " at ", spelt_peer(operation));
  }
  const std::string scope = kind != Kind::other ? spelt_scope(own, operation.scope) : "";
  return scope.empty() ? words : text(words, ", on ", scope);
}

int rank_in(const RankState& state, Key scope) {
  const auto entry = state.scopes.find(scope);
  return entry != state.scopes.end() ? entry->second.rank : -1;
}

bool is_surely_pending(const RankState& state, const Operation& operation) {
  const bool is_awaited = std::ranges::any_of(
      state.awaited, [&](const Operation& each) { return &each == &operation; });
  return is_awaited &&
         (state.awaits_any || (state.awaited.size() == 1 && state.unknown_requests == 0));
}

bool has_left(const RankState& state) {
  return state.call.empty() || state.call == "MPI_Finalize" || state.is_stopped ||
         state.ending == RankRecord::kGone;
}

std::string occupation(const RankState& state) {
  if (state.ending == RankRecord::kGone) return "gone";
  if (state.is_stopped) return "stopped by a signal or a debugger";
  if (state.is_moving) return "busy with other calls";
  if (state.last_call == "MPI_Finalize") return "past MPI_Finalize";
  if (state.call.empty()) return "outside MPI";
  return (state.is_polling ? "in a loop around " : "in ") + state.call;
}

}  // namespace sluice::hang
