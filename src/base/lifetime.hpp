#pragma once

namespace sluice {

// The process's one State, never destroyed: programs call MPI from exit handlers and static
// destructors, and may exit with Sluice's thread still running.
template <class State>
State& immortal() {
  static auto* const state = new State;
  return *state;
}

// A base for objects that others refer to by address.
class Immovable {
 public:
  Immovable(const Immovable&) = delete;
  Immovable& operator=(const Immovable&) = delete;

 protected:
  Immovable() = default;
  ~Immovable() = default;
};

// Counts itself for as long as it lives.
class Counted : Immovable {
 public:
  explicit Counted(int& count) : count_(++count) {}
  ~Counted() { --count_; }

 private:
  int& count_;
};

}  // namespace sluice
