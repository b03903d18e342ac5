#include "diagnostics/report.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>

#include "diagnostics/check.hpp"
#include "log/log.hpp"
#include "log/say.hpp"
#include "transfer/route.hpp"

namespace sluice {
namespace {

struct ReportPlan {
  Count reporter = kHuge;
  std::string path;  // Empty for the table.
};

// The program may change its directory, and the jobs that it spawns inherit the setting.
std::string report_path(std::string path) {
  MPI_Comm parent = MPI_COMM_NULL;
  check(real::Comm_get_parent(&parent));
  if (parent != MPI_COMM_NULL) path.insert(path.rfind('.'), text(".", getpid()));
  std::array<char, PATH_MAX> folder{};
  if (path[0] == '/' || getcwd(folder.data(), folder.size()) == nullptr) return path;
  return text(folder.data(), "/", path);
}

// Up a binomial tree. Equal call sites merge on the way, so a message does not grow with the job.
Task merge_tallies(Channel& world, int root, Tally& tally) {
  Failure outcome;
  const Route route(world, mix_text(0, "report"), outcome);
  const Count place = (Count{world.rank} - root + world.size) % world.size;
  const auto at = [&](Count other) { return narrow((other + root) % world.size); };
  Count length = 0;
  const Block header = bytes_of_object(length);
  Count step = 1;
  for (; (place & step) == 0 && step < world.size; step *= 2) {
    if (place + step >= world.size) continue;
    co_await route.receive(at(place + step), header);
    std::string packed(length, '\0');
    co_await route.receive(at(place + step), bytes_at(address_of(packed.data()), length));
    tally.add_packed(packed);
  }
  if (place == 0) co_return;
  const std::string packed = tally.packed();
  length = std::ssize(packed);
  co_await route.send(at(place - step), header);
  co_await route.send(at(place - step), bytes_at(address_of(packed.data()), length));
}

bool write_file(const std::string& path, const std::string& content) {
  FILE* const file = std::fopen(path.c_str(), "we");
  if (file == nullptr) return false;
  const bool is_written = std::fputs(content.c_str(), file) >= 0;
  return std::fclose(file) == 0 && is_written;
}

}  // namespace

void plan_report(Count first_rank_asking) {
  if (first_rank_asking == kHuge) return;
  const std::string& wish = settings().report;
  immortal<ReportPlan>() = {first_rank_asking, wish.ends_with(".json") ? report_path(wish) : ""};
  start_tally();
}

void deliver_report(Channel& world) {
  const auto& [reporter, path] = immortal<ReportPlan>();
  if (reporter == kHuge) return;
  Tally tally = stop_tally();
  Task merging;
  {
    const Lock lock;
    merging = merge_tallies(world, narrow(reporter), tally);
  }
  progress_until_locked([&] { return merging.done(); });
  merging.rethrow_error();
  if (world.rank != reporter) return;

  const JobFacts job{world.size, only_checks ? lowest_limit.load() : world.limits.least_limit,
                     only_checks};
  if (!path.empty()) {
    if (write_file(path, tally.json(job))) return;
    say(text("cannot write the report to ", path, ": ", std::strerror(errno),
             ". Give SLUICE_REPORT a path that this rank can write. The report follows here."));
  }
  print(tally.table(job));
}

}  // namespace sluice
