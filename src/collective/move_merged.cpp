// A gather or scatter of short pieces, through a binomial tree. One transfer carries all the pieces
// of a subtree.
//
// Cost: log2 p steps, and (p - 1) n bytes at the root. A rank copies the pieces of its subtree.
#include "collective/binomial.hpp"
#include "collective/mover.hpp"
#include "collective/runs.hpp"

namespace sluice::collective {
namespace {

// This rank's part of the tree, and where it keeps those pieces.
class Subtree {
 public:
  Subtree(const Mover& mover, int root, const std::vector<Piece>& own,
          const std::vector<Piece>& all)
      : mover_(mover),
        all_(all),
        root_(root),
        size_(mover.communicator.shape.size),
        place_(narrow((Count{size_} + mover.communicator.shape.rank - root) % size_)) {
    const int end = place_ + subtree_size(place_, size_);
    for (int child = place_ + 1; child < end; child += subtree_size(child, size_)) {
      children_.push_back(child);
    }
    if (!all.empty()) return;
    piece_bytes_ = own[0].bytes;
    copy_ = Scratch(subtree_size(place_, size_) * piece_bytes_);
  }

  [[nodiscard]] Block own_piece() const { return data_at(place_, 1); }

  Task with_parent(Step step) const {
    return place_ != 0 ? move(step, parent_of(place_), place_) : Task();
  }

  // The largest subtree takes longest, so a scatter starts with it and a gather ends with it.
  Task with_children(Step step) const {
    std::deque<Task> running;
    const Count count = std::ssize(children_);
    const auto with_child = [&](Count index) {
      const int child = children_[step == &Route::send ? count - 1 - index : index];
      return move(step, child, child);
    };
    co_await in_window(running, count, kPartnersAtOnce, with_child);
  }

 private:
  Task move(Step step, int partner, int top) const {
    const int peer = mover_.communicator.peer(narrow((Count{root_} + partner) % size_));
    return (mover_.route.*step)(peer, data_at(top, subtree_size(top, size_)), 0);
  }

  [[nodiscard]] Block data_at(int first, int places) const {
    if (!all_.empty()) return data_of(all_, Count{root_} + first, places);
    return bytes_at(address_of(copy_.data()) + (first - place_) * piece_bytes_,
                    places * piece_bytes_);
  }

  const Mover& mover_;
  const std::vector<Piece>& all_;
  int root_;
  int size_;
  int place_;
  std::vector<int> children_;
  Count piece_bytes_ = 0;
  Scratch copy_;
};

}  // namespace

Task gather_merged(const Mover& mover, int root, const std::vector<Piece>& own,
                   const std::vector<Piece>& all) {
  const Subtree subtree(mover, root, own, all);
  if (!own.empty()) co_await mover.route.copy_exactly(own[0].data, subtree.own_piece());
  co_await subtree.with_children(&Route::receive_exactly);
  co_await subtree.with_parent(&Route::send);
}

Task scatter_merged(const Mover& mover, int root, const std::vector<Piece>& own,
                    const std::vector<Piece>& all) {
  const Subtree subtree(mover, root, own, all);
  co_await subtree.with_parent(&Route::receive_exactly);
  co_await subtree.with_children(&Route::send);
  if (!own.empty()) co_await mover.route.copy_exactly(subtree.own_piece(), own[0].data);
}

}  // namespace sluice::collective
