#include "tool/watch.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <list>
#include <optional>

#include "base/files.hpp"
#include "base/process.hpp"
#include "base/record_file.hpp"
#include "call_table.hpp"
#include "hang/observer.hpp"
#include "hang/summary.hpp"
#include "log/say.hpp"

namespace sluice::tool {
namespace {

constexpr int kMillisecondsBetweenLooks = 500;

volatile std::sig_atomic_t was_signalled = 0;

// Tells whether the kernel has killed a process for memory within the last few looks.
class MemoryKills {
 public:
  void look() {
    const std::string counts = read_file("/proc/vmstat").value_or("");
    const std::size_t line = counts.find("\noom_kill ");
    const Count kills = line != std::string::npos ? std::atoll(&counts[counts.find(' ', line)]) : 0;
    if (kills_ && kills > *kills_) last_kill_ = milliseconds_now();
    kills_ = kills;
  }

  [[nodiscard]] bool has_recent_one() const {
    return last_kill_ != 0 && milliseconds_now() - last_kill_ < 3000;
  }

 private:
  std::optional<Count> kills_;
  Count last_kill_ = 0;
};

// Wakes early if one of these processes ends. Before Linux 5.3 it just sleeps.
void nap(const std::vector<int>& processes) {
  constexpr long kPidfdOpen = 434;
  std::vector<pollfd> ends;
  ends.reserve(processes.size());
  for (const int process : processes) {
    ends.push_back({static_cast<int>(syscall(kPidfdOpen, process, 0)), POLLIN, 0});
  }
  const bool has_ended = std::ranges::any_of(
      processes, [](int process) { return ProcessStatus::of(process).has_ended(); });
  if (!has_ended) poll(ends.data(), ends.size(), kMillisecondsBetweenLooks);
  for (const pollfd& end : ends) close(end.fd);
}

class Watcher {
 public:
  explicit Watcher(const RecordFile& file) : file_(file) {}

  void run(int command) {
    while (true) {
      const bool has_command_ended = ProcessStatus::of(command).has_ended();
      for (; places_seen_ < file_.size(); ++places_seen_) ranks_.push_back({.place = places_seen_});
      memory_kills_.look();
      std::map<Key, int> running;  // One process of each job.
      for (Rank& rank : ranks_) {
        if (look_at(rank)) running.emplace(rank.job, rank.process);
      }
      conclude_jobs_other_than(running);
      std::vector<int> awaited;
      if (!has_command_ended) awaited.push_back(command);
      for (const auto& [job, process] : running) awaited.push_back(process);
      if (awaited.empty()) return;
      nap(awaited);
    }
  }

 private:
  struct Rank {
    Count place = 0;
    int process = 0;  // Zero until it has filled in its record.
    Key job = 0;
    std::optional<int> ending{};  // Its own account, once it has ended.
    hang::Observer observer{};
  };

  // Returns whether it is running.
  bool look_at(Rank& rank) {
    if (rank.ending || !file_.read(rank.place, *record_, hang::Observer::kLookSize)) return false;
    rank.process = record_->process_id;
    const bool has_ended = ProcessStatus::of(rank.process).has_ended();
    if (has_ended) file_.read(rank.place, *record_, hang::Observer::kLookSize);
    rank.job = record_->job;
    rank.observer.look(*record_);
    if (!has_ended) return true;
    rank.ending = record_->ending;
    file_.set_ending(rank.place, RankRecord::kGone);  // For `sluice where`.
    return false;
  }

  void conclude_jobs_other_than(const std::map<Key, int>& running) {
    std::map<Key, std::vector<const Rank*>> ended;
    const auto is_over = [&](const Rank& rank) {
      return rank.ending && !running.contains(rank.job);
    };
    for (const Rank& rank : ranks_) {
      if (is_over(rank)) ended[rank.job].push_back(&rank);
    }
    for (const auto& [job, ranks] : ended) {
      give_last_word(ranks);
      for (const Rank* rank : ranks) file_.erase(rank->place);
    }
    ranks_.remove_if(is_over);
  }

  void give_last_word(const std::vector<const Rank*>& ranks) {
    const auto has_finished = [&](const Rank* rank) {
      if (!file_.read(rank->place, *record_, hang::Observer::kLookSize)) return true;
      const std::uint32_t number = record_->threads[0].number();
      return number < std::size(kCalls) && kCalls[number].name == "MPI_Finalize";
    };
    if (std::ranges::all_of(ranks, has_finished)) return;
    hang::RankStates states;
    for (const Rank* rank : ranks) {
      if (!file_.read(rank->place, *record_)) continue;
      if (has_just_explained(*record_)) return;
      hang::RankState state = rank->observer.state(*record_, 0);
      state.ending = rank->ending.value_or(RankRecord::kRunning);
      states[state.rank] = std::move(state);
    }
    const std::string lines =
        hang::last_word_on(states, {.has_ended = true,
                                    .was_signalled = was_signalled != 0,
                                    .ran_out_of_memory = memory_kills_.has_recent_one()});
    if (!lines.empty()) print(lines);
  }

  const RecordFile& file_;
  std::unique_ptr<RankRecord> record_ = std::make_unique<RankRecord>();
  std::list<Rank> ranks_;
  Count places_seen_ = 0;
  MemoryKills memory_kills_;
};

// A terminal or a batch system signals all of the job's processes. This one has to outlast them.
void outlast_signals() {
  struct sigaction noting {};
  noting.sa_handler = [](int /*signal*/) { was_signalled = 1; };
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGXCPU})
    sigaction(signal, &noting, nullptr);
  for (const int signal : {SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE}) std::signal(signal, SIG_IGN);
}

// Whoever reads a pipe of the job's would wait for this process too.
void close_all_but(int kept) {
  for (const std::string& name : names_in("/proc/self/fd")) {
    const int descriptor = std::atoi(name.c_str());
    if (descriptor != kept && descriptor != STDERR_FILENO) close(descriptor);
  }
}

}  // namespace

int watch_job(int command) {
  constexpr Count kMostRecords = 1 << 16;
  const auto file = RecordFile::create(kCallTableKey, kMostRecords);
  if (!file || ProcessStatus::of(command).has_ended()) return EXIT_FAILURE;
  outlast_signals();
  const pid_t watcher = fork();
  if (watcher < 0) return EXIT_FAILURE;
  if (watcher > 0)
    return write_all(STDOUT_FILENO, file->address_in(watcher)) ? EXIT_SUCCESS : EXIT_FAILURE;
  close_all_but(file->descriptor());
  Watcher(*file).run(command);
  return EXIT_SUCCESS;
}

}  // namespace sluice::tool
