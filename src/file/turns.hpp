// Keeps other ranks and threads from coming between the chunks of a call that must be one step: at
// the shared pointer, or in atomic mode. They lock an empty file, as the MPIs do to move the shared
// pointer. So a rank needs no answer from the others, which may be computing.
#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "base/lifetime.hpp"

namespace sluice::file {

class Turns : Immovable {
 public:
  // The first turn creates the file.
  explicit Turns(std::string lock_path) : path_(std::move(lock_path)) {}

  // Removes it, so every rank must be done by then.
  ~Turns();

 private:
  friend class Turn;

  // A lock belongs to its descriptor, so each thread needs its own.
  int borrow_descriptor();
  void give_back(int descriptor);

  const std::string path_;
  std::mutex mutex_;
  std::vector<int> idle_descriptors_;
};

// Whoever has a turn must not wait for another rank.
class Turn : Immovable {
 public:
  // Calls that go whole can overlap: the MPI keeps those apart itself.
  enum class Kind { whole, split };

  Turn(Turns& turns, Kind kind);
  ~Turn();

  // The errno for which there is no turn, or 0.
  [[nodiscard]] int error() const { return error_; }

 private:
  Turns& turns_;
  int descriptor_;
  int error_ = 0;
};

}  // namespace sluice::file
