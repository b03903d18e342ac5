#include "explain/watchdog.hpp"

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <utility>

#include "base/process.hpp"
#include "base/text.hpp"
#include "base/thread.hpp"
#include "explain/mailbox.hpp"
#include "explain/module.hpp"
#include "explain/threads.hpp"
#include "hang/observer.hpp"
#include "hang/rank_set.hpp"
#include "hang/summary.hpp"
#include "log/say.hpp"
#include "log/speaker.hpp"
#include "settings/settings.hpp"

namespace sluice::explain_module {
namespace {

std::atomic<bool> is_stopped = false;

Duration time_between_looks() {
  return std::clamp(settings().watchdog / 10, Duration(1), Duration(1000));
}

void report_hang(const hang::RankStates& states) {
  const Count patience = std::min(hang::Circumstances{}.patience, settings().watchdog.count() / 2);
  say(text("stuck for ", spelt_time(settings().watchdog), ". Where the job stands:\n",
           hang::summary_of(states, {.patience = patience})));
  note_explanation();
  Tally tally;
  std::vector<int> ranks;
  for (const auto& [rank, state] : states) {
    tally += state.tally;
    ranks.push_back(rank);
  }
  services.report_job("the watchdog", tally, hang::spelt_ranks(ranks));
}

[[noreturn]] void end_job() {
  const Duration longest_collection(60'000);
  const Mailbox mailbox;
  for (Duration waited{}; mailbox.is_open() && waited < longest_collection;
       waited += Duration(100)) {
    std::this_thread::sleep_for(Duration(100));
  }
  note_explanation();
  if (const Speaking speaking; elect_speaker(mix_text(0, "watchdog's abort"))) {
    say("ending the job, as SLUICE_WATCHDOG_ABORT asks.");
  }
  if (has_rank_field(settings().report)) services.report_own_calls("the watchdog");
  await_speakers();
  // MPI_Abort is not legal on this thread. Launchers end a job that has lost a rank.
  std::_Exit(EXIT_FAILURE);
}

class Watchdog {
 public:
  // A rank that is getting on with its calls leaves the file system alone.
  void look() {
    record_ = copy_of_record();
    observer_.look(*record_);
    const Count waited = observer_.waiting_for();
    if (waited < std::exchange(waited_, waited)) is_reported_ = false;
    if (std::max(observer_.still_for(), waited) >= limit_ / 4) take_part();
    if (settings().watchdog_abort && waited >= limit_) end_job();
  }

 private:
  [[nodiscard]] hang::RankState own_state() const {
    hang::RankState state = observer_.state(*record_, limit_ / 4);
    state.tally = services.tally_so_far();
    if (!state.call.empty() || ProcessStatus::of(state.thread_id).state == 'R') {
      state.callers = callers_on(stack_of_thread(state.thread_id));
      if (state.last_call != "MPI_Finalize") state.last_call.clear();
    }
    return state;
  }

  void collect_and_report(const Mailbox& mailbox) const {
    mailbox.answer([this] { return own_state(); });
    hang::RankStates states = mailbox.collect(2 * time_between_looks() + Duration(1000));
    if (!states.contains(rank_in_world())) states[rank_in_world()] = own_state();
    report_hang(states);
    mailbox.close();
  }

  void take_part() {
    const bool is_stuck = !is_reported_ && waited_ >= limit_;
    // In Init, and with sessions alone, the ranks do not know each other.
    if (ranks_in_world() == 0) {
      if (!is_stuck) return;
      if (elect_speaker(mix_text(0, "hang"))) {
        const hang::RankState state = own_state();
        report_hang({{state.rank, state}});
      }
    } else if (const Mailbox mailbox; is_stuck && mailbox.open()) {
      collect_and_report(mailbox);
    } else if (is_stuck || mailbox.is_open()) {
      mailbox.answer([this] { return own_state(); });
    } else {
      return;
    }
    is_reported_ = waited_ > 0;
    note_explanation();
  }

  const Count limit_ = settings().watchdog.count();
  std::unique_ptr<RankRecord> record_;
  hang::Observer observer_;
  Count waited_ = 0;
  bool is_reported_ = false;  // The call that it waits in.
};

void keep_watch() {
  for (Watchdog watchdog; !is_stopped; std::this_thread::sleep_for(time_between_looks())) {
    watchdog.look();
  }
}

}  // namespace

void start_watchdog() {
  if (const auto thread = start_thread("sluice-watchdog", keep_watch)) {
    pthread_detach(*thread);
  } else {
    say(text("the watchdog is off, as its thread cannot start: ", std::strerror(errno),
             ". Raise the limit on processes (ulimit -u) or on memory (ulimit -v)."));
  }
}

void stop_watchdog() { is_stopped = true; }

}  // namespace sluice::explain_module
