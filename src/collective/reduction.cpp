#include "collective/reduction.hpp"

#include "base/tree.hpp"
#include "gpu/foreign.hpp"

namespace sluice::collective {
namespace {

// Larger than the chunk of a blocking reduction, since each hop costs a handshake.
constexpr Count kRunBytes = 2 * kMiB;

}  // namespace

Reduction::Reduction(const CallInfo& its_call, Context context, Operands operands, Goal goal,
                     int root)
    : Schedule(its_call, std::move(context)),
      operands_(std::move(operands)),
      goal_(goal),
      root_(root),
      run_length_(std::min(operands_.run_length(kRunBytes), operands_.count)) {
  // The op gets the program's own handle, which it may compare with those that it knows.
  pins.emplace_back(Pin::Kind::datatype, operands_.type);
  pins.emplace_back(Pin::Kind::op, operands_.op);
}

Count Reduction::bytes_to_move() const {
  const Count bytes = operands_.count * operands_.item.size();
  return bytes > 0 ? bytes : -1;
}

Task Reduction::transfer() {
  for (const Chunks::Range run : Chunks(operands_.count, run_length_)) {
    run_ = run;
    partial_ = operands_.at(operands_.input, run.first);
    if (goal_ == Goal::prefix || goal_ == Goal::exclusive_prefix) {
      co_await accumulate_prefix();
      co_await deliver_prefix();
    } else if (goal_ == Goal::root) {
      if (root_ != MPI_ROOT) co_await fold();
      co_await deliver_to_root();
    } else {
      co_await fold();
      if (shape().is_inter && shape().rank == 0) co_await swap_between_groups();
      const Task delivery = goal_ == Goal::everyone ? deliver_to_everyone() : deliver_shares();
      co_await delivery;
    }
  }
  workspaces_ = {};
}

// Leaves the whole group's result with its rank 0.
Task Reduction::fold() {
  const TreeNode node(shape().size, shape().rank);
  // The op runs on the host.
  if (!node.children.empty() &&
      (gpu::has_foreign_runtime() || gpu::is_on_device(run_at(partial_)))) {
    co_await move_to(workspace_other_than(nullptr));
  }
  for (const Count child : node.children) {
    void* const higher = workspace_other_than(partial_);
    co_await route_.receive(member(narrow(child)), run_at(higher));
    co_await combine(partial_, higher);
    partial_ = higher;
  }
  if (node.parent) {
    co_await route_.send(member(narrow(*node.parent)), run_at(partial_));
  }
}

// After the step of distance d, each rank has reduced itself and the 2d - 1 ranks below it.
Task Reduction::accumulate_prefix() {
  const int rank = shape().rank;
  void* const own = workspace_other_than(nullptr);
  co_await move_to(own);
  for (Count step = 1; step < shape().size; step *= 2) {
    void* const lower = workspace_other_than(own);
    Task receiving;
    if (rank >= step) {
      receiving = route_.receive(member(narrow(rank - step)), run_at(lower));
    }
    if (rank + step < shape().size) {
      co_await route_.send(member(narrow(rank + step)), run_at(own));
    }
    co_await receiving;
    if (rank >= step) co_await combine(lower, own);
  }
}

Task Reduction::swap_between_groups() {
  void* const theirs = workspace_other_than(partial_);
  co_await route_.exchange(peer(0), run_at(partial_), peer(0), run_at(theirs));
  partial_ = theirs;
}

Task Reduction::deliver_to_root() {
  if (!shape().is_inter) return hand_over(0, partial_, root_, run_output(), run_items());
  if (root_ == MPI_ROOT) return route_.receive(peer(0), run_at(run_output()));
  return shape().rank == 0 ? route_.send(peer(root_), run_at(partial_)) : Task();
}

Task Reduction::deliver_to_everyone() {
  co_await hand_over(0, partial_, 0, run_output(), run_items());
  co_await spread(run_at(run_output()), 0);
}

Task Reduction::deliver_shares() {
  std::vector<Task> deliveries;
  operands_.for_each_share(run_, [&](int owner, Chunks::Range part) {
    deliveries.push_back(
        hand_over(0, operands_.at(partial_, part.first - run_.first), owner,
                  operands_.at(operands_.output, part.first - operands_.shares[owner]),
                  part.last - part.first));
  });
  for (const Task& delivery : deliveries) co_await delivery;
}

Task Reduction::deliver_prefix() {
  const int rank = shape().rank;
  const int shift = goal_ == Goal::exclusive_prefix ? 1 : 0;
  Task receiving;
  if (rank >= shift) receiving = hand_over(rank - shift, partial_, rank, run_output(), run_items());
  if (shift != 0 && rank + 1 < shape().size) {
    co_await hand_over(rank, partial_, rank + 1, nullptr, run_items());
  }
  co_await receiving;
}

// This rank's part, if it has one, in moving items within the group.
Task Reduction::hand_over(int holder, const void* from, int owner, void* to, Count items) {
  const bool holds = shape().rank == holder;
  const bool owns = shape().rank == owner;
  if (holds && owns) {
    if (from == to) return {};
    return gpu::copying(operands_.items_at(from, items), operands_.items_at(to, items));
  }
  if (holds) return route_.send(member(owner), operands_.items_at(from, items));
  return owns ? route_.receive(member(holder), operands_.items_at(to, items)) : Task();
}

Task Reduction::move_to(void* workspace) {
  return gpu::copying(run_at(std::exchange(partial_, workspace)), run_at(workspace));
}

void* Reduction::workspace_other_than(const void* vector) {
  auto& workspace = workspaces_[workspaces_[0] && workspaces_[0]->vector() == vector ? 1 : 0];
  if (!workspace) workspace.emplace(operands_, run_length_);
  return workspace->vector();
}

Task Reduction::combine(const void* left, void* right_and_result) const {
  if (outcome_.error != MPI_SUCCESS) co_return;
  co_await Unlocked([&] {
    pass_on(real::Reduce_local(left, right_and_result, narrow(run_items()), operands_.type,
                               operands_.op));
  });
}

}  // namespace sluice::collective
