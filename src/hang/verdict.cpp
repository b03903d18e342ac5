#include "hang/verdict.hpp"

#include "base/text.hpp"
#include "hang/findings.hpp"
#include "hang/rank_set.hpp"
#include "hang/size_advice.hpp"

namespace sluice::hang {
namespace {

// What one rank shows by itself, whatever the other ends do.
void judge_rank(Findings& findings, const RankState& own) {
  const auto blame = [&](const Operation& operation, const char* how) {
    // A receive fails too when its message is too long for it.
    const bool may_blame = operation.kind != Operation::Kind::receive &&
                           operation.kind != Operation::Kind::other &&
                           !operation.call.starts_with("MPI_File");
    const Count size = size_at_mpi(own, operation);
    if (!may_blame || size < kFollowedSize || !is_largest_yet(own, operation)) return;
    findings.note(
        Evidence::size,
        text("the MPI ", how, " rank ", own.rank, " in the ", findings.job.spelt(own, operation),
             ", and none so large had succeeded. Its size is a likely cause, unless the "
             "MPI names another.\n",
             cure_for(own, operation)),
        -size);
  };
  for (const Operation& operation : own.failed) blame(operation, "returned an error to");
  const bool has_exited = own.ending == RankRecord::kExited || own.ending == RankRecord::kFailed;
  for (const Operation& operation : own.awaited) {
    if (has_exited && !findings.circumstances.was_signalled && is_surely_pending(own, operation)) {
      blame(operation, "ended");
    } else if (!own.call_waits && !own.is_moving && operation.weight >= kFollowedSize &&
               operation.kind != Operation::Kind::other) {
      findings.weigh_size(
          own, operation, operation.age,
          text("rank ", own.rank, " is inside the ", findings.job.spelt(own, operation),
               ", which waits for no other rank"));
    }
    if (const std::string word = word_on_temporaries(own, operation);
        findings.circumstances.ran_out_of_memory && !word.empty()) {
      findings.note(Evidence::memory, text("this host ran out of memory.\n", word),
                    -operation.weight);
    }
  }
  if (has_exited && own.call.empty() && own.last_call != "MPI_Finalize" && own.failed.empty()) {
    findings.note(Evidence::early_exit, text("rank ", own.rank, " left by ",
                                             own.ending_name.empty() ? "an exit" : own.ending_name,
                                             ", before MPI_Finalize."));
  }
}

// For a running job in which nothing else was found.
std::string what_is_not_known(const RankStates& states) {
  std::vector<int> outside;
  bool any_waits = false;
  bool follows_all = true;
  for (const auto& [rank, state] : states) {
    if (state.call.empty()) outside.push_back(rank);
    any_waits = any_waits || !state.call.empty();
    follows_all = follows_all && state.follows_all;
  }
  if (!any_waits) return "no rank waits in MPI.\n";
  return text(
      outside.empty() ? "the records do not show why the ranks wait.\n"
                      : text("the others wait, with ", named_ranks(outside), " outside MPI.\n"),
      follows_all
          ? ""
          : "Under `sluice --watchdog=TIME`, small requests and messages are followed too.\n");
}

}  // namespace

std::string verdict_on(const JobView& job, const Circumstances& circumstances) {
  Findings findings(job, circumstances);
  std::vector<int> moving;
  for (const auto& [rank, state] : job.states) {
    judge_rank(findings, state);
    if (state.is_moving) moving.push_back(rank);
  }
  if (circumstances.ran_out_of_memory)
    findings.note(Evidence::memory, "this host ran out of memory.");
  judge_messages(findings);
  judge_collectives(findings);
  findings.find_circle();
  if (circumstances.has_ended) return findings.lines();
  if (moving.size() == job.states.size()) return "the job is moving, and looks healthy.\n";
  if (!moving.empty())
    return text("the job is moving on ", named_ranks(moving), ".\n", findings.lines());
  return findings.is_empty() ? what_is_not_known(job.states) : findings.lines();
}

}  // namespace sluice::hang
