// What the judges of messages and of collectives find, and which of it is worth saying.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "hang/verdict.hpp"

namespace sluice::hang {

// A finding of one kind silences those of later kinds, which it would explain.
enum class Evidence { memory, mismatch, early_exit, lock, circle, size, undecided, absence, doubt };

class Findings {
 public:
  Findings(const JobView& its_job, const Circumstances& its_circumstances)
      : job(its_job), circumstances(its_circumstances) {}

  // Among those of a kind, the lowest in order comes first.
  void note(Evidence evidence, std::string finding, Count order = 0);

  // For a transfer that every end has joined, `age` milliseconds ago.
  void weigh_size(const RankState& state, const Operation& operation, Count age,
                  const std::string& fact);

  // A negative node stands for a collective call.
  void add_wait(int waiter, int awaited) { waits_for_[waiter].push_back(awaited); }

  // Whether the rank has stood still for so long that it is not merely passing through a call.
  // The ranks of a job that has ended were stopped at different moments.
  [[nodiscard]] bool is_settled(const RankState& state) const;

  // For ranks whose records were not read.
  [[nodiscard]] std::string how_to_see_all() const;

  void find_circle();
  [[nodiscard]] bool is_empty() const { return all_.empty(); }
  [[nodiscard]] std::string lines() const;

  const JobView& job;
  const Circumstances& circumstances;

 private:
  void note_circle(std::vector<int> circle);

  std::map<int, std::vector<int>> waits_for_;
  std::map<Evidence, std::multimap<Count, std::string>> all_;
};

void judge_messages(Findings& findings);
void judge_collectives(Findings& findings);

}  // namespace sluice::hang
