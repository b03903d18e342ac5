#include "file/rank_tree.hpp"

#include "base/tree.hpp"
#include "request/operation.hpp"
#include "transfer/route.hpp"

namespace sluice::file {
namespace {

class Addition final : public Operation {
 public:
  Addition(const char* call_name, const RankTree& tree, Count value)
      : Operation({.name = call_name}, nullptr), tree_(tree), value_(value) {}

  Sums sums;

 private:
  void begin() override { attend(tree_.add(tree_.context, value_, sums, outcome_)); }

  const RankTree& tree_;
  Count value_;
};

}  // namespace

RankTree::RankTree(Communicator& opened_on, Key its_context)
    : channel(opened_on.channel), context(its_context) {
  opened_on.open();
  shape = opened_on.shape;
  const TreeNode node(shape.size, shape.rank);
  if (node.parent) parent_ = opened_on.member(narrow(*node.parent));
  for (const Count child : node.children) children_.push_back(opened_on.member(narrow(child)));
}

Sums RankTree::add_up(const char* call_name, Count value) const {
  const auto addition = std::make_shared<Addition>(call_name, *this, value);
  pass_on(launch(addition));
  return addition->sums;
}

// Up and down again. The subtrees hold consecutive ranks, which yields the partial sums.
Task RankTree::add(Key key, Count value, Sums& sums, Failure& outcome) const {
  const Route route(*channel, key, outcome);
  std::vector<Count> of_child(children_.size());
  sums.of_all = value;
  for (std::size_t i = 0; i < children_.size(); ++i) {
    co_await route.receive(children_[i], bytes_of_object(of_child[i]));
    sums.of_all += of_child[i];
  }
  if (parent_) {
    co_await route.send(*parent_, bytes_of_object(sums.of_all));
    co_await route.receive(*parent_, bytes_of_object(sums));
  }
  Sums for_child{sums.of_lower_ranks + value, sums.of_all};
  for (std::size_t i = 0; i < children_.size(); ++i) {
    co_await route.send(children_[i], bytes_of_object(for_child));
    for_child.of_lower_ranks += of_child[i];
  }
}

std::vector<int> RankTree::neighbours() const {
  std::vector<int> all = children_;
  if (parent_) all.push_back(*parent_);
  return all;
}

}  // namespace sluice::file
