#include "hang/verdict.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <tuple>

#include "base/text.hpp"
#include "hang/rank_set.hpp"
#include "hang/size_advice.hpp"

namespace sluice::hang {
namespace {

using Kind = Posting::Kind;

// In the order in which they are worth saying.
enum class Evidence { both_ends_posted, absence, circle, both_ends_perhaps_posted, nobody_sends };

bool matches(const Posting& own, int rank, const Posting& other) {
  const auto admits = [](int wanted, int given) {
    return wanted == given || wanted == Posting::kAny;
  };
  const bool is_opposite = other.kind == (own.kind == Kind::send ? Kind::receive : Kind::send);
  // An earlier one of the series is done with, though the program has yet to ask.
  const bool is_spent = other.ordinal > 0 && other.ordinal < own.ordinal;
  return is_opposite && other.comm == own.comm && admits(other.peer, rank) && !is_spent &&
         (admits(own.tag, other.tag) || admits(other.tag, own.tag));
}

const Posting* find_posting(const Standing& standing, auto is_wanted) {
  for (const auto* postings : {&standing.awaited, &standing.posted}) {
    const auto found = std::ranges::find_if(*postings, is_wanted);
    if (found != postings->end()) return &*found;
  }
  return nullptr;
}

bool has_counted(const Standing& standing, const Posting& posting) {
  const auto entry = standing.counted.find(posting.series());
  return posting.ordinal > 0 && entry != standing.counted.end() && entry->second >= posting.ordinal;
}

bool has_left(const Standing& standing) {
  return standing.call.empty() || standing.call == "MPI_Finalize";
}

std::string occupation(const Standing& standing) {
  return standing.call.empty() ? "outside MPI" : "in " + standing.call;
}

class Judge {
 public:
  explicit Judge(const Standings& standings) : standings_(standings) {
    for (const auto& [rank, standing] : standings) {
      for (const auto* postings : {&standing.awaited, &standing.posted}) {
        for (const Posting& posting : *postings) {
          if (posting.kind == Kind::send) senders_to_[posting.peer].insert(rank);
        }
      }
    }
    for (const auto& [rank, standing] : standings) {
      for (const Posting& posting : standing.awaited) {
        if (posting.kind == Kind::collective) {
          judge_collective(standing, posting);
        } else if (posting.kind != Kind::other) {
          judge_message(standing, posting);
        }
      }
    }
    find_circle();
  }

  [[nodiscard]] std::string verdict() const {
    constexpr std::size_t kMostOfAKind = 3;
    std::string lines;
    for (const auto& [evidence, findings] : findings_) {
      if (!lines.empty() && evidence != Evidence::circle) break;
      std::size_t said = 0;
      for (const auto& [weight, finding] : findings) {
        if (said++ < (evidence == Evidence::absence ? kMostOfAKind : 1)) lines += finding + "\n";
      }
      if (evidence == Evidence::both_ends_posted) break;
    }
    return lines;
  }

 private:
  [[nodiscard]] const Standing* standing_of(int rank) const {
    const auto entry = standings_.find(rank);
    return entry != standings_.end() ? &entry->second : nullptr;
  }

  // Among findings of a kind, those with more bytes come first.
  void note(Evidence evidence, std::string finding, Count bytes = 0) {
    findings_[evidence].emplace(-bytes, std::move(finding));
  }

  void blame_transport(const Standing& standing, Count bytes, const std::string& fact) {
    const Count piece = std::min(bytes, standing.limit);
    const std::string cure =
        piece >= kSuspiciousSize / 4
            ? "Try " + limit_to_try(piece, standing.succeeded)
            : "Size is an unlikely cause: check the network, and the MPI's choice of transport.";
    note(standing.awaits_all ? Evidence::both_ends_perhaps_posted : Evidence::both_ends_posted,
         text(fact, ", so the transport is at fault.\n", cure), bytes);
  }

  void judge_message(const Standing& own, const Posting& posting) {
    if (posting.peer != Posting::kAny) {
      if (!judge_pair(own, posting, posting.peer)) blame_peer(own, posting);
    } else if (std::ranges::none_of(senders_to_[own.rank],
                                    [&](int sender) { return judge_pair(own, posting, sender); })) {
      note(Evidence::nobody_sends,
           text("rank ", own.rank, " waits for a message from any rank, and none is sending one."));
    }
  }

  // Returns whether that rank has posted the other end.
  bool judge_pair(const Standing& own, const Posting& posting, int peer) {
    const Standing* const other = standing_of(peer);
    const auto is_match = [&](const Posting& end) { return matches(posting, own.rank, end); };
    const Posting* const match = other != nullptr ? find_posting(*other, is_match) : nullptr;
    if (match == nullptr) return false;
    if (other->call.empty()) {
      note(Evidence::absence,
           text("rank ", peer, " has posted the ", match->call, " that rank ", own.rank,
                " waits for, but is outside MPI, which may move it only during a call."));
      return true;
    }
    const bool sends = posting.kind == Kind::send;
    const Posting& send = sends ? posting : *match;
    blame_transport(
        own, send.bytes,
        text("the ", send.call, " of ", send.bytes, " bytes from rank ", sends ? own.rank : peer,
             " to rank ", sends ? peer : own.rank, " and its receive are both posted"));
    return true;
  }

  void blame_peer(const Standing& own, const Posting& posting) {
    const Standing* const other = standing_of(posting.peer);
    Posting missing = posting;
    missing.kind = posting.kind == Kind::send ? Kind::receive : Kind::send;
    missing.peer = own.rank;
    // What a rank has not counted, it may have posted long ago.
    const bool is_unknown = posting.ordinal == 0 && other != nullptr &&
                            (own.awaits_all || other->awaits_all) && !has_left(*other);
    if (is_unknown || (other != nullptr && has_counted(*other, missing))) return;
    waits_for_[own.rank].push_back(posting.peer);
    if ((other != nullptr && !has_left(*other)) || !blamed_.insert(posting.peer).second) return;
    note(Evidence::absence,
         text("rank ", own.rank, " waits for rank ", posting.peer, " to ",
              posting.kind == Kind::send ? "receive" : "send", ", but that rank ",
              other != nullptr ? "is " + occupation(*other) : "has not answered", "."));
  }

  // In the graph a collective call is a node of its own, with a negative number.
  void judge_collective(const Standing& own, const Posting& posting) {
    const auto [entry, is_new] = collectives_.try_emplace(
        std::tuple(posting.comm, posting.ordinal, posting.call), -1 - std::ssize(collectives_));
    const int node = entry->second;
    waits_for_[own.rank].push_back(node);
    if (!is_new) return;
    std::map<std::string, std::vector<int>> absent;
    bool has_anyone_left = false;
    for (const int rank : ranks_in(posting.members)) {
      const Standing* const member = standing_of(rank);
      const auto is_same_turn = [&](const Posting& other) {
        return other.series() == posting.series() && other.ordinal == posting.ordinal;
      };
      const Posting* const turn = member != nullptr ? find_posting(*member, is_same_turn) : nullptr;
      if (turn != nullptr && turn->call == posting.call && !member->call.empty()) continue;
      if (turn == nullptr && member != nullptr && has_counted(*member, posting)) {
        has_anyone_left = true;
        continue;
      }
      waits_for_[node].push_back(rank);
      absent[absence_of(member, turn, posting)].push_back(rank);
    }
    for (const auto& [reason, ranks] : absent) {
      // The fewer they are, the likelier that they are the ones in the wrong.
      note(Evidence::absence, text(named_ranks(ranks), reason), -std::ssize(ranks));
    }
    if (!absent.empty()) return;
    if (has_anyone_left) {
      note(Evidence::both_ends_perhaps_posted,
           text("rank ", own.rank, " is still in an ", posting.call,
                " that others have left. Check that all gave it the same root and amount."));
    } else {
      blame_transport(own, posting.bytes,
                      text("every rank has entered this ", posting.call,
                           ". If they agree on its root and amount, it should have ended"));
    }
  }

  static std::string absence_of(const Standing* member, const Posting* turn,
                                const Posting& posting) {
    const std::string never = text(" never entered this ", posting.call);
    if (member == nullptr) return text(" may not have entered this ", posting.call, ": no answer.");
    if (turn == nullptr) return text(never, " (now ", occupation(*member), ").");
    if (turn->call != posting.call) return text(never, ", but ", turn->call, " in its place.");
    return text(" began this ", posting.call, " and went outside MPI, which may hold it up.");
  }

  // Depth first, without recursion: a chain can be as long as the job.
  void find_circle() {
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

  void note_circle(std::vector<int> circle) {
    constexpr std::size_t kMostShown = 6;
    std::erase_if(circle, [](int node) { return node < 0; });
    std::rotate(circle.begin(), std::ranges::min_element(circle), circle.end());
    std::string chain;
    for (std::size_t i = 0; i < std::min(circle.size(), kMostShown); ++i) {
      chain += text(circle[i], " (", standings_.at(circle[i]).call, ") -> ");
    }
    const auto sends = [&](int rank) { return standings_.at(rank).call.ends_with("end"); };
    note(Evidence::circle,
         text(named_ranks(circle),
              circle.size() == 1 ? " waits for itself: " : " wait for each other in a circle: ",
              chain, circle.size() > kMostShown ? "... -> " : "", circle.front(), ".\n",
              std::ranges::all_of(circle, sends)
                  ? "Post the receives first with MPI_Irecv, or use MPI_Sendrecv."
                  : "Check the order of their calls, and their tags and communicators."));
  }

  const Standings& standings_;
  std::map<int, std::set<int>> senders_to_;
  std::map<int, std::vector<int>> waits_for_;
  std::map<std::tuple<Key, Count, std::string>, int> collectives_;
  std::set<int> blamed_;
  std::map<Evidence, std::multimap<Count, std::string>> findings_;
};

}  // namespace

std::string verdict_on(const Standings& standings) { return Judge(standings).verdict(); }

}  // namespace sluice::hang
