#include "tool/where.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <iostream>
#include <set>
#include <thread>

#include "base/archive.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "base/record_file.hpp"
#include "base/text.hpp"
#include "call_table.hpp"
#include "hang/observer.hpp"
#include "hang/summary.hpp"
#include "log/say.hpp"
#include "tool/watch.hpp"

namespace sluice::tool {
namespace {

bool descends_from(int process, const std::string& ancestor) {
  for (; process > 0; process = ProcessStatus::of(process).parent) {
    if (text(process) == ancestor) return true;
  }
  return false;
}

bool is_chosen(const RankRecord& record, std::span<const std::string> choices) {
  return std::ranges::all_of(choices, [&](const std::string& choice) {
    const std::string value = choice.substr(choice.find('=') + 1);
    if (choice.starts_with("--pid=")) return descends_from(record.process_id, value);
    // PBS adds its server's name, which people leave out.
    return (hang::printable(record.batch_job) + ".").starts_with(value + ".");
  });
}

// A rank that is chosen brings in its whole job.
int ask_ranks(std::span<const std::string> choices) {
  constexpr Count kWindow = 1000;
  struct Rank {
    const RecordFile* file;
    Count place;
    hang::Observer observer;
  };
  // A rank that was started with no `sluice` has a file of its own.
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  descriptors.rlim_cur = descriptors.rlim_max;
  setrlimit(RLIMIT_NOFILE, &descriptors);
  const auto files = RecordFile::all_on_host(kCallTableKey);
  const auto record = std::make_unique<RankRecord>();
  std::vector<Rank> ranks;
  std::set<Key> jobs;
  for (const auto& file : files) {
    for (Count place = 0; place < file->size(); ++place) {
      if (!file->read(place, *record, hang::Observer::kLookSize)) continue;
      ranks.push_back({file.get(), place, {}});
      ranks.back().observer.look(*record);
      if (is_chosen(*record, choices)) jobs.insert(record->job);
    }
  }
  if (!jobs.empty()) std::this_thread::sleep_for(std::chrono::milliseconds(kWindow + 20));
  for (auto& [file, place, observer] : ranks) {
    if (!file->read(place, *record) || !jobs.contains(record->job)) continue;
    observer.look(*record);
    write_all(STDOUT_FILENO, packed(observer.state(*record, kWindow)) + "\n");
  }
  return EXIT_SUCCESS;
}

int merge_answers() {
  std::map<Key, hang::RankStates> jobs;
  for (std::string line; std::getline(std::cin, line);) {
    // A launcher may label each line.
    const auto state = unpacked<hang::RankState>(line.substr(line.find_last_of(" \t") + 1));
    if (state) jobs[state->job][state->rank] = *state;
  }
  for (const auto& [job, states] : jobs) {
    const hang::RankState& first = states.begin()->second;
    print_to(STDOUT_FILENO, text(first.ranks > 0 ? text("a job of ", first.ranks, " ranks")
                                                 : "a job with no world yet",
                                 ", with process ", first.process_id, " on ", first.host, ":\n",
                                 hang::summary_of(states, {})));
  }
  if (!jobs.empty()) return EXIT_SUCCESS;
  print_to(STDERR_FILENO,
           "no rank was found. Run this on a host of the job, as its owner or as root, or name a "
           "launcher that reaches its hosts. The job must run under this release of Sluice.");
  return EXIT_FAILURE;
}

}  // namespace

int look_at_ranks(std::span<const std::string> words) {
  if (words.size() == 2 && words[0] == "watch") return watch_job(std::atoi(words[1].c_str()));
  return words.size() >= 2 && words[1] == "ask" ? ask_ranks(words.subspan(2)) : merge_answers();
}

}  // namespace sluice::tool
