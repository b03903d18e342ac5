// Reductions that are not the MPI's own in chunks. Each run of items is folded up its tree, and
// then delivered; collective/runs.hpp has the trees and their costs. The trees depend only on the
// call's arguments, and each item is reduced on one rank, so every rank and every job gets the same
// result.
#pragma once

#include <set>
#include <vector>

#include "collective/operands.hpp"
#include "collective/runs.hpp"
#include "collective/schedule.hpp"

namespace sluice::collective {

enum class Goal { root, everyone, shares, prefix, exclusive_prefix };

class Reduction final : public Schedule {
 public:
  Reduction(const CallInfo& its_call, Context context, Operands operands, Goal goal, int root = 0);

  // Memory that the call's arguments refer to.
  OwnedInts remaining_counts;
  Scratch own_operands;

 private:
  struct Run {
    Count index;
    Chunks::Range range;
    Links links;
    const void* partial;  // As far as this rank has reduced it.
    void* lower;          // The left subtree's result.
    std::vector<Workspace> workspaces;

    [[nodiscard]] Count items() const { return range.last - range.first; }
  };

  [[nodiscard]] Count bytes_to_move() const override;
  Task transfer() override;

  [[nodiscard]] bool suits_ring() const;
  [[nodiscard]] Count longest_share() const;
  [[nodiscard]] Run run_number(Count index) const;

  Task reduce(Count index);
  Task fold(Run& run);
  Task swap_between_groups(Run& run);
  Task deliver_to_root(Run& run);
  Task deliver_to_everyone(Run& run);
  Task deliver_shares(Run& run);
  Task deliver_prefix(Run& run);
  Task hand_over(const Run& run, const void* from, int owner, void* to, Count items);

  [[nodiscard]] Block block_of(const Run& run, const void* vector) const {
    return operands_.items_at(vector, run.items());
  }
  [[nodiscard]] void* input_of(const Run& run) const {
    return operands_.at(operands_.input, run.range.first);
  }
  [[nodiscard]] void* output_of(const Run& run) const {
    return operands_.at(operands_.output, run.range.first);
  }
  void* workspace_for(Run& run);
  Task combine(const Run& run, const void* left, void* right_and_result);

  Operands operands_;
  Goal goal_;
  int root_;
  bool commutes_;
  bool is_ring_;
  Count run_length_ = 0;  // In items.
  Count runs_ = 0;
  Count width_ = 0;

  std::vector<Workspace> spare_workspaces_;
  std::set<Count> unfolded_;
  Count started_ = 0;
  int ops_under_way_ = 0;
  Signal changed_;
};

}  // namespace sluice::collective
