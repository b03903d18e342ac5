// Reductions that cannot be the MPI's own in chunks: nonblocking and persistent ones, those between
// two groups, and those whose single item is above the limit. Each run of items is folded up a
// tree in rank order, so that the op need not commute, and then delivered.
#pragma once

#include <array>
#include <optional>

#include "collective/operands.hpp"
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
  [[nodiscard]] Count bytes_to_move() const override;
  Task transfer() override;

  Task fold();
  Task accumulate_prefix();
  Task swap_between_groups();
  Task deliver_to_root();
  Task deliver_to_everyone();
  Task deliver_shares();
  Task deliver_prefix();
  Task hand_over(int holder, const void* from, int owner, void* to, Count items);

  [[nodiscard]] Count run_items() const { return run_.last - run_.first; }
  [[nodiscard]] Block run_at(const void* vector) const {
    return operands_.items_at(vector, run_items());
  }
  [[nodiscard]] void* run_output() const { return operands_.at(operands_.output, run_.first); }
  Task move_to(void* workspace);
  void* workspace_other_than(const void* vector);
  Task combine(const void* left, void* right_and_result) const;

  Operands operands_;
  Goal goal_;
  int root_;
  Count run_length_;

  Chunks::Range run_{};
  const void* partial_ = nullptr;  // The run, as far as this rank has reduced it.
  std::array<std::optional<Workspace>, 2> workspaces_;
};

}  // namespace sluice::collective
