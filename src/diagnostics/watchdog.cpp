#include "diagnostics/watchdog.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <thread>

#include "base/text.hpp"
#include "base/thread.hpp"
#include "diagnostics/high_water.hpp"
#include "diagnostics/journal.hpp"
#include "diagnostics/report.hpp"
#include "diagnostics/sighting.hpp"
#include "hang/census.hpp"
#include "hang/rank_set.hpp"
#include "hang/summary.hpp"
#include "log/floor.hpp"
#include "log/say.hpp"
#include "settings/settings.hpp"

namespace sluice {
namespace {

Duration time_between_looks() {
  return std::clamp(settings().watchdog / 10, Duration(1), Duration(1000));
}

void report_hang(const hang::Standings& standings) {
  say(text("stuck for ", spelt_time(settings().watchdog), ". Where the job stands:\n",
           hang::summary_of(standings)));
  note_explanation();
  Tally tally;
  std::vector<int> ranks;
  for (const auto& [rank, standing] : standings) {
    tally += standing.tally;
    ranks.push_back(rank);
  }
  deliver_partial_report("the watchdog", tally, hang::spelt_ranks(ranks));
}

void take_census(const hang::Census& census) {
  census.answer(own_standing);
  hang::Standings standings = census.collect(2 * time_between_looks() + Duration(1000));
  if (!standings.contains(rank_in_world())) standings[rank_in_world()] = own_standing();
  report_hang(standings);
  census.close();
}

void take_part(const journal::Stillness& stillness) {
  const bool is_stuck = stillness.is_news && stillness.in_call >= settings().watchdog;
  // In Init, and with sessions alone, the ranks do not know each other.
  if (ranks_in_world() == 0) {
    if (!is_stuck) return;
    if (take_floor(mix_text(0, "hang"))) report_hang({{0, own_standing()}});
  } else if (const hang::Census census; is_stuck && census.open()) {
    take_census(census);
  } else if (is_stuck || census.is_open()) {
    census.answer(own_standing);
  } else {
    return;
  }
  journal::mark_as_reported();
  note_explanation();
}

[[noreturn]] void end_job() {
  const Duration longest_census(60'000);
  const hang::Census census;
  for (Duration waited{}; census.is_open() && waited < longest_census; waited += Duration(100)) {
    std::this_thread::sleep_for(Duration(100));
  }
  if (const Speaking speaking; take_floor(mix_text(0, "watchdog's abort"))) {
    say("ending the job, as SLUICE_WATCHDOG_ABORT asks.");
  }
  if (has_rank_field(settings().report)) deliver_partial_report("the watchdog");
  await_speakers();
  // MPI_Abort is not legal on this thread. Launchers end a job that has lost a rank.
  std::_Exit(EXIT_FAILURE);
}

// A rank that is getting on with its calls leaves the file system alone.
[[noreturn]] void keep_watch() {
  while (true) {
    std::this_thread::sleep_for(time_between_looks());
    const journal::Stillness stillness = journal::look();
    if (stillness.of_rank >= settings().watchdog / 4) take_part(stillness);
    if (settings().watchdog_abort && stillness.in_call >= settings().watchdog) end_job();
  }
}

}  // namespace

int watch_call(const CallRecord& record, void* entry) {
  static std::once_flag started;
  std::call_once(started, [] {
    if (const auto thread = start_thread("sluice-watchdog", keep_watch)) {
      pthread_detach(*thread);
    } else {
      say(text("the watchdog is off, as its thread cannot start: ", std::strerror(errno),
               ". Raise the limit on processes (ulimit -u) or on memory (ulimit -v)."));
    }
  });
  return journal::record(record, entry);
}

hang::Standing own_standing() {
  hang::Standing standing;
  standing.job = job_key();
  standing.rank = rank_in_world();
  standing.ranks = ranks_in_world();
  standing.host = host_name();
  standing.limit = high_water::limit();
  standing.succeeded = high_water::largest_success();
  standing.tally = tally_so_far();
  settings().watchdog.count() > 0 ? journal::describe(standing) : add_sighting(standing);
  return standing;
}

}  // namespace sluice
