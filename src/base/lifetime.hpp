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

}  // namespace sluice
