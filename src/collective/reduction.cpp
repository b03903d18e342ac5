#include "collective/reduction.hpp"

#include "gpu/foreign.hpp"

namespace sluice::collective {

Reduction::Reduction(const CallInfo& its_call, Context context, Operands operands, Goal goal,
                     int root)
    : Schedule(its_call, std::move(context)),
      operands_(std::move(operands)),
      goal_(goal),
      root_(root),
      commutes_(commutes(operands_.op)),
      is_ring_(suits_ring()) {
  // The op gets the program's own handle, which it may compare with those that it knows.
  pins.emplace_back(Pin::Kind::datatype, operands_.type);
  pins.emplace_back(Pin::Kind::op, operands_.op);
  const Count bytes = bytes_to_move();
  if (bytes < 0) return;
  const int ranks = shape().ranks();
  const Window window = is_ring_ ? Window::for_ring(bytes, ranks) : Window::for_trees(bytes, ranks);
  run_length_ = std::min(operands_.run_length(window.run_bytes), operands_.count);
  width_ =
      std::clamp<Count>(Window::kMostBytes / bytes_of(run_length_, operands_.type), 1, window.runs);
  runs_ = divide_up(operands_.count, run_length_);
  if (!is_ring_) return;
  const Count turns = divide_up(longest_share(), run_length_);
  run_length_ = divide_up(longest_share(), turns);
  runs_ = turns * ranks;
  width_ = window.runs;
}

// A turn of the ring has a run for each rank, and they should be of one length.
bool Reduction::suits_ring() const {
  const int size = shape().size;
  return commutes_ && !shape().is_inter && size <= kMostRanksInRing &&
         (goal_ == Goal::everyone || goal_ == Goal::shares) &&
         size_of(operands_.type) <= Window::kMostBytes / (2 * Count{size}) &&
         longest_share() * size <= 2 * operands_.count;
}

Count Reduction::longest_share() const {
  Count longest = divide_up(operands_.count, shape().size);
  for (std::size_t rank = 1; rank < operands_.shares.size(); ++rank) {
    longest = std::max(longest, operands_.shares[rank] - operands_.shares[rank - 1]);
  }
  return longest;
}

Count Reduction::bytes_to_move() const {
  const Count bytes = operands_.count * operands_.item.size();
  return bytes > 0 ? bytes : -1;
}

Reduction::Run Reduction::run_number(Count index) const {
  const auto [is_inter, rank, size, peers] = shape();
  Count first = index * run_length_;
  Count end = operands_.count;
  const int owner = narrow(index % size);
  if (is_ring_ && goal_ == Goal::shares) {
    first = operands_.shares[owner] + index / size * run_length_;
    end = operands_.shares[owner + 1];
  }
  const bool is_rooted = goal_ == Goal::root && commutes_ && !is_inter;
  const Links links = is_ring_    ? links_round_ring(owner, size, rank)
                      : is_rooted ? links_below(root_, size, rank, index)
                                  : links_in_order(size, rank, index);
  const Chunks::Range range{std::min(first, end), std::min(first + run_length_, end)};
  return {index, range, links, operands_.at(operands_.input, range.first), nullptr, {}};
}

Task Reduction::transfer() {
  started_ = 0;
  std::deque<Task> running;
  std::exception_ptr failure;
  try {
    co_await in_window(running, runs_, width_, [this](Count index) { return reduce(index); });
  } catch (...) {
    failure = std::current_exception();
  }
  // Another thread may be running the op for one of the other runs.
  while (ops_under_way_ > 0) co_await Until([this] { return ops_under_way_ == 0; });
  running.clear();
  spare_workspaces_.clear();
  unfolded_.clear();
  if (failure) std::rethrow_exception(failure);
}

Task Reduction::reduce(Count index) {
  Run run = run_number(index);
  started_ = index + 1;
  unfolded_.insert(index);
  if (run.items() > 0 && operands_.contributes) co_await fold(run);
  unfolded_.erase(index);
  changed_.raise();
  if (run.items() == 0) co_return;
  if (goal_ == Goal::root) {
    co_await deliver_to_root(run);
  } else if (goal_ == Goal::prefix || goal_ == Goal::exclusive_prefix) {
    co_await deliver_prefix(run);
  } else {
    if (shape().is_inter && !run.links.parent) co_await swap_between_groups(run);
    const Task delivery = goal_ == Goal::everyone ? deliver_to_everyone(run) : deliver_shares(run);
    co_await delivery;
  }
  std::ranges::move(run.workspaces, std::back_inserter(spare_workspaces_));
}

// Leaves the result of this rank's subtree with its parent, or in `partial` at the top.
Task Reduction::fold(Run& run) {
  const Links& links = run.links;
  const int tag = tag_of(run.index, Phase::up);
  // No prefix has the highest rank in it but that rank's own.
  const bool is_wanted =
      (goal_ != Goal::prefix && goal_ != Goal::exclusive_prefix) || links.has_higher_ranks;
  void* const lower = links.left ? workspace_for(run) : nullptr;
  void* result = links.right && is_wanted ? workspace_for(run) : nullptr;
  const auto receive = [&](std::optional<int> child, void* room) {
    return room != nullptr ? route_.receive(member(*child), block_of(run, room), tag) : Task();
  };
  const Task from_left = receive(links.left, lower);
  const Task from_right = receive(links.right, result);
  run.lower = lower;
  if (is_wanted && (links.left || links.right)) {
    // The op runs on the host, and writes to its right operand.
    if (!links.right || gpu::has_foreign_runtime() ||
        gpu::is_on_device(block_of(run, run.partial))) {
      void* const own = workspace_for(run);
      co_await gpu::copying(block_of(run, std::exchange(run.partial, own)), block_of(run, own));
      if (!links.right) result = own;
    }
    co_await from_right;
    if (links.right) co_await combine(run, run.partial, result);
    run.partial = result;
  }
  co_await from_left;
  if (!is_wanted) co_return;
  if (links.left) co_await combine(run, lower, result);
  if (links.parent) co_await route_.send(member(*links.parent), block_of(run, run.partial), tag);
}

Task Reduction::swap_between_groups(Run& run) {
  const int other_top = peer(links_in_order(shape().peers, 0, run.index).top);
  const int tag = tag_of(run.index, Phase::across);
  void* const theirs = workspace_for(run);
  const Task receiving = route_.receive(other_top, block_of(run, theirs), tag);
  co_await route_.send(other_top, block_of(run, run.partial), tag);
  co_await receiving;
  run.partial = theirs;
}

Task Reduction::deliver_to_root(Run& run) {
  if (!shape().is_inter) return hand_over(run, run.partial, root_, output_of(run), run.items());
  const int tag = tag_of(run.index, Phase::across);
  if (root_ == MPI_ROOT) {
    return route_.receive(peer(links_in_order(shape().peers, 0, run.index).top),
                          block_of(run, output_of(run)), tag);
  }
  return run.links.parent ? Task() : route_.send(peer(root_), block_of(run, run.partial), tag);
}

Task Reduction::deliver_to_everyone(Run& run) {
  co_await hand_over(run, run.partial, run.links.top, output_of(run), run.items());
  co_await spread(block_of(run, output_of(run)), run.links, run.index);
}

Task Reduction::deliver_shares(Run& run) {
  // In place, a result overwrites the input of earlier runs, or of those in the same turn.
  const Count size = shape().size;
  const Count overwritten = is_ring_ ? (run.index / size + 1) * size : run.index;
  while (operands_.input == operands_.output &&
         (started_ < overwritten || (!unfolded_.empty() && *unfolded_.begin() < overwritten))) {
    co_await changed_.next();
  }
  std::vector<Task> deliveries;
  operands_.for_each_share(run.range, [&](int owner, Chunks::Range part) {
    deliveries.push_back(
        hand_over(run, operands_.at(run.partial, part.first - run.range.first), owner,
                  operands_.at(operands_.output, part.first - operands_.shares[owner]),
                  part.last - part.first));
  });
  for (const Task& delivery : deliveries) co_await delivery;
}

// Each rank gets the result of the ranks below its subtree, and passes on those of its children.
Task Reduction::deliver_prefix(Run& run) {
  const Links& links = run.links;
  const int tag = tag_of(run.index, Phase::down);
  void* const inclusive = workspace_for(run);
  co_await gpu::copying(block_of(run, input_of(run)), block_of(run, inclusive));
  void* exclusive = run.lower;
  Task to_left;
  if (links.has_lower_ranks) {
    void* const below = workspace_for(run);
    co_await route_.receive(member(*links.parent), block_of(run, below), tag);
    if (links.left) {
      to_left = route_.send(member(*links.left), block_of(run, below), tag);
      co_await combine(run, below, exclusive);
    } else {
      exclusive = below;
    }
  }
  if (exclusive != nullptr) co_await combine(run, exclusive, inclusive);
  if (links.right) co_await route_.send(member(*links.right), block_of(run, inclusive), tag);
  if (const void* const result = goal_ == Goal::prefix ? inclusive : exclusive) {
    co_await gpu::copying(block_of(run, result), block_of(run, output_of(run)));
  }
  co_await to_left;
}

// This rank's part, if it has one, in moving items from the top of the run's tree to their owner.
Task Reduction::hand_over(const Run& run, const void* from, int owner, void* to, Count items) {
  const int tag = tag_of(run.index, Phase::across);
  const bool holds = shape().rank == run.links.top;
  const bool owns = shape().rank == owner;
  if (holds && owns) {
    if (from == to) return {};
    return gpu::copying(operands_.items_at(from, items), operands_.items_at(to, items));
  }
  if (holds) return route_.send(member(owner), operands_.items_at(from, items), tag);
  return owns ? route_.receive(member(run.links.top), operands_.items_at(to, items), tag) : Task();
}

// Fresh pages would cost more than the reduction, so the runs pass their workspaces on.
void* Reduction::workspace_for(Run& run) {
  if (spare_workspaces_.empty())
    return run.workspaces.emplace_back(operands_, run_length_).vector();
  run.workspaces.push_back(std::move(spare_workspaces_.back()));
  spare_workspaces_.pop_back();
  return run.workspaces.back().vector();
}

Task Reduction::combine(const Run& run, const void* left, void* right_and_result) {
  if (outcome_.error != MPI_SUCCESS) co_return;
  const Counted under_way(ops_under_way_);
  co_await Unlocked([&] {
    pass_on(real::Reduce_local(left, right_and_result, narrow(run.items()), operands_.type,
                               operands_.op));
  });
}

}  // namespace sluice::collective
