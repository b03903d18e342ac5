// The ranks of a job side by side: who is who in each communicator, and which operations meet.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "hang/rank_state.hpp"

namespace sluice::hang {

// Whether the other end of a send or receive has been posted.
enum class OtherEnd { posted, missing, unknown };

class JobView {
 public:
  explicit JobView(const RankStates& all);

  // Null if that rank of the scope was not seen.
  [[nodiscard]] const RankState* member(Key scope, int rank) const;

  // The ranks in the world of those members that were seen.
  [[nodiscard]] std::vector<int> members(Key scope) const;

  struct End {
    const RankState* rank = nullptr;
    const Operation* operation = nullptr;
  };

  // The operation that meets this one, if its rank still has it.
  [[nodiscard]] End other_end_of(const RankState& own, const Operation& operation) const;

  [[nodiscard]] OtherEnd has_other_end(const RankState& own, const Operation& operation) const;

  // "MPI_Send of 800 bytes to rank 1, tag 7, on "row""
  [[nodiscard]] std::string spelt(const RankState& own, const Operation& operation) const;

  // Empty for the world.
  [[nodiscard]] std::string spelt_scope(const RankState& own, Key scope) const;

  const RankStates& states;

 private:
  [[nodiscard]] std::string spelt_peer(const Operation& operation) const;

  std::map<Key, std::map<int, const RankState*>> members_;
  std::map<std::pair<Key, int>, std::vector<End>> sends_to_;
};

// The rank's own place in the scope, or -1.
int rank_in(const RankState& state, Key scope);

// Whether the rank is sure to be held up by this operation, which it waits for.
bool is_surely_pending(const RankState& state, const Operation& operation);

// Whether it cannot help others along: it is outside MPI, has done with it, is stopped, or has
// ended.
bool has_left(const RankState& state);

// "outside MPI", "in MPI_Recv"
std::string occupation(const RankState& state);

}  // namespace sluice::hang
