// How `sluice where` reaches a rank that was started with no setting, with no port and no signal.
//
// A thread of the rank sleeps on one pipe and answers on another. Its name gives their numbers, and
// a process of the same user can open them through /proc.
#pragma once

#include <array>
#include <string>
#include <vector>

namespace sluice::hang {

class Doorbell {
 public:
  static constexpr char kQuestion = '?';

  Doorbell();

  [[nodiscard]] bool works() const { return answers_ >= 0; }
  [[nodiscard]] std::string thread_name() const;

  // Async-signal-safe.
  void ring(char reason) const;

  // Returns the reason, or zero if the pipe is gone.
  [[nodiscard]] char await() const;
  void answer(const std::string& line) const;

 private:
  std::array<int, 2> rings_{-1, -1};
  int answers_ = -1;
};

// The answers of this user's ranks on this host.
std::vector<std::string> ask_ranks_here();

}  // namespace sluice::hang
