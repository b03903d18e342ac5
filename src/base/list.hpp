// An intrusive list: joining and leaving it allocate nothing, and an item leaves when it dies.
#pragma once

#include "base/lifetime.hpp"

namespace sluice {

// A base of the items.
class Link : Immovable {
 public:
  Link() = default;
  ~Link() { unlink(); }

  [[nodiscard]] bool is_linked() const { return next_ != this; }

  void unlink() {
    previous_->next_ = next_;
    next_->previous_ = previous_;
    previous_ = next_ = this;
  }

 private:
  template <class Item>
  friend class List;

  Link* previous_ = this;
  Link* next_ = this;
};

// It does not own its items. The calls that return one return null where there is none.
template <class Item>
class List : Immovable {
 public:
  List() = default;
  ~List() {
    while (!empty()) ends_.next_->unlink();
  }

  [[nodiscard]] bool empty() const { return !ends_.is_linked(); }
  [[nodiscard]] Item* front() const { return item_at(ends_.next_); }
  [[nodiscard]] Item* back() const { return item_at(ends_.previous_); }
  [[nodiscard]] Item* after(const Link& item) const { return item_at(item.next_); }
  [[nodiscard]] Item* before(const Link& item) const { return item_at(item.previous_); }

  // Takes it out of any list that it is in.
  void push_back(Link& item) {
    item.unlink();
    item.previous_ = ends_.previous_;
    item.next_ = &ends_;
    ends_.previous_->next_ = &item;
    ends_.previous_ = &item;
  }

 private:
  Item* item_at(Link* link) const { return link != &ends_ ? static_cast<Item*>(link) : nullptr; }

  Link ends_;
};

}  // namespace sluice
