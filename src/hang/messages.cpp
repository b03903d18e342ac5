// Judges ranks that wait for sends, receives and one-sided transfers.
#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "hang/findings.hpp"
#include "hang/size_advice.hpp"

namespace sluice::hang {
namespace {

bool is_message(const Operation& operation) {
  return operation.kind == Operation::Kind::send || operation.kind == Operation::Kind::receive ||
         operation.kind == Operation::Kind::probe;
}

class MessageJudge {
 public:
  explicit MessageJudge(Findings& findings) : findings_(findings), job_(findings.job) {}

  void judge(const RankState& own) {
    bool is_held_by_transfer = own.unknown_requests == 0;
    for (const Operation& operation : own.awaited) {
      if (operation.kind == Kind::one_sided) judge_one_sided(own, operation);
      const bool is_under_way = is_message(operation) && judge_other_end(own, operation);
      is_held_by_transfer = is_held_by_transfer && is_under_way;
    }
    for (const Operation& operation : own.awaited) {
      if (is_message(operation) && (is_held_by_transfer || is_surely_pending(own, operation))) {
        judge_transfer(own, operation);
      }
    }
  }

 private:
  using Kind = Operation::Kind;

  // Returns whether the other end has done all that it has to.
  bool judge_other_end(const RankState& own, const Operation& operation) {
    const OtherEnd end = job_.has_other_end(own, operation);
    const auto [peer, theirs] = job_.other_end_of(own, operation);
    if (peer != nullptr && operation.kind == Kind::receive) {
      check_room(own, operation, {peer, theirs});
    }
    if (!findings_.is_settled(own)) return end == OtherEnd::posted && !(peer && has_left(*peer));
    if (end == OtherEnd::missing) blame_peer(own, operation);
    if (end == OtherEnd::unknown) note_doubt(own, operation);
    if (peer == nullptr || !(has_left(*peer) || peer->is_moving)) return end == OtherEnd::posted;
    if (is_surely_pending(own, operation)) {
      findings_.note(Evidence::absence,
                     text("rank ", own.rank, " waits for the ", theirs->call, " of rank ",
                          peer->rank, ", which is ", occupation(*peer),
                          ". An MPI may move a message only while both ends wait for it."));
    }
    return false;
  }

  void check_room(const RankState& own, const Operation& receive, const JobView::End& send) {
    const Count room = receive.is_followed ? receive.bytes : kFollowedSize - 1;
    if (send.operation->bytes <= room || !is_surely_pending(own, receive)) return;
    findings_.note(Evidence::mismatch,
                   text("rank ", send.rank->rank, " sends ", send.operation->bytes,
                        " bytes, but the ", receive.call, " of rank ", own.rank, " has room for ",
                        receive.is_followed ? text(room) : "less", "."));
  }

  void judge_transfer(const RankState& own, const Operation& operation) {
    const auto [peer, theirs] = job_.other_end_of(own, operation);
    if (peer == nullptr || has_left(own) || has_left(*peer) || peer->is_moving || own.is_moving)
      return;
    const bool sends = operation.kind == Kind::send;
    // A receive that nobody waits for may be long complete, with a small message that went unseen.
    if (sends && !(own.follows_all && peer->follows_all) && !is_surely_pending(*peer, *theirs)) {
      if (findings_.is_settled(own)) note_doubt(own, operation);
      return;
    }
    const RankState& sender = sends ? own : *peer;
    const Operation& send = sends ? operation : *theirs;
    findings_.weigh_size(
        sender, send,
        std::min({own.still_for, peer->still_for, send.is_followed ? send.age : kHuge}),
        text("both ends are in the ", job_.spelt(sender, send), ", from rank ", sender.rank));
  }

  void blame_peer(const RankState& own, const Operation& operation) {
    const RankState& peer = *job_.member(operation.scope, operation.peer);
    const bool sends = operation.kind == Kind::send;
    // One that polls, or waits for any of several, or has other threads, may yet get on otherwise.
    const bool needs_it = !own.is_polling && !own.has_threads &&
                          (!own.awaits_any || own.awaited.size() + own.unknown_requests == 1);
    if (needs_it) findings_.add_wait(own.rank, peer.rank);
    if (needs_it && findings_.is_settled(peer) && !peer.has_threads)
      compare_envelopes(own, operation, peer);
    if ((has_left(peer) || peer.is_moving) && blamed_.insert(peer.rank).second) {
      findings_.note(Evidence::absence, text("rank ", own.rank, " waits for rank ", peer.rank,
                                             " to ", sends ? "receive" : "send",
                                             ", but that rank is ", occupation(peer), "."));
    }
  }

  // Two ranks that each wait in vain for the other, in one direction, most likely mean one message.
  void compare_envelopes(const RankState& own, const Operation& operation, const RankState& peer) {
    if (operation.kind != Kind::send) return;
    for (const Operation& theirs : peer.awaited) {
      if (theirs.kind != Kind::receive || job_.member(theirs.scope, theirs.peer) != &own ||
          job_.has_other_end(peer, theirs) == OtherEnd::posted) {
        continue;
      }
      const bool differs_in_scope = theirs.scope != operation.scope;
      if (!differs_in_scope && (theirs.tag == operation.tag || theirs.tag == Operation::kAny))
        continue;
      findings_.note(Evidence::mismatch,
                     text("the ", differs_in_scope ? "communicators" : "tags", " differ. Rank ",
                          own.rank, " waits in vain with its ", job_.spelt(own, operation),
                          ".\nRank ", peer.rank, " has posted an ", job_.spelt(peer, theirs), "."));
    }
  }

  void note_doubt(const RankState& own, const Operation& operation) {
    const bool sees_all = std::ssize(job_.states) >= own.ranks;
    const bool is_from_any = operation.peer == Operation::kAny;
    const Count order = -operation.weight;
    if (operation.scope != 0 && !sees_all &&
        job_.member(operation.scope, operation.peer) == nullptr) {
      findings_.note(operation.weight >= kFollowedSize ? Evidence::undecided : Evidence::doubt,
                     text("the other end of the ", job_.spelt(own, operation), ", on rank ",
                          own.rank, ", is not known.\n", findings_.how_to_see_all()),
                     order);
    } else if (operation.scope != 0 && is_from_any && is_surely_pending(own, operation)) {
      findings_.note(Evidence::absence,
                     text("rank ", own.rank,
                          " waits for a message from any rank, and none is in "
                          "a call that sends it one."),
                     -kHuge);
    }
  }

  void judge_one_sided(const RankState& own, const Operation& operation) {
    if (!own.call_waits || own.is_moving) return;
    for (const int rank : job_.members(operation.scope)) {
      const RankState& other = job_.states.at(rank);
      const Membership& theirs = other.scopes.at(operation.scope);
      const RankState* const target = job_.member(operation.scope, theirs.locked);
      const bool competes = theirs.locked == operation.peer || operation.peer == Operation::kAny;
      // Some MPIs return from MPI_Win_lock at once, and wait for the lock in a later call.
      const bool waits_too = other.call.starts_with("MPI_Win_") && other.call != "MPI_Win_free";
      if (&other == &own || target == nullptr || !competes || waits_too || other.is_moving)
        continue;
      if (!findings_.is_settled(own)) return;
      return findings_.note(Evidence::lock,
                            text("rank ", own.rank, " waits in ", own.call, " while rank ", rank,
                                 " holds a lock on the window of rank ", target->rank, ", and is ",
                                 occupation(other), "."));
    }
    const RankState* const target = job_.member(operation.scope, operation.peer);
    if (operation.weight >= kFollowedSize && target != nullptr && !has_left(*target)) {
      findings_.weigh_size(own, operation, own.still_for,
                           text("rank ", own.rank, " is in the ", job_.spelt(own, operation),
                                ", whose target is in MPI too"));
    }
  }

  Findings& findings_;
  const JobView& job_;
  std::set<int> blamed_;
};

}  // namespace

void judge_messages(Findings& findings) {
  MessageJudge judge(findings);
  for (const auto& [rank, state] : findings.job.states) judge.judge(state);
}

}  // namespace sluice::hang
