// Gathers the states of a job's ranks with no help from its MPI, through a folder that they
// share. The rank that makes the folder reads it and removes it. Each other adds one file.
#pragma once

#include <chrono>
#include <functional>
#include <string>

#include "hang/rank_state.hpp"

namespace sluice::explain_module {

class Mailbox {
 public:
  // In the home folder if that can be written to, or else in the working one, or else in /tmp.
  Mailbox();

  // Returns false if another rank has.
  [[nodiscard]] bool open() const;
  [[nodiscard]] bool is_open() const;

  // Does nothing if this rank has answered.
  void answer(const std::function<hang::RankState()>& own_state) const;

  // Returns when all have answered, or none has begun to for this long.
  [[nodiscard]] hang::RankStates collect(std::chrono::milliseconds patience) const;
  void close() const;

 private:
  std::string parent_;
  std::string folder_;
};

}  // namespace sluice::explain_module
