#include "diagnostics/report.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/archive.hpp"
#include "base/files.hpp"
#include "diagnostics/check.hpp"
#include "log/log.hpp"
#include "log/say.hpp"
#include "mpi/ceiling.hpp"
#include "transfer/route.hpp"

namespace sluice {
namespace {

struct ReportPlan {
  Count reporter = kHuge;
  std::string path;  // Empty for the table.
};

// The program may change its directory, and the jobs that it spawns inherit the setting.
std::string report_path(const std::string& wish) {
  std::string path = with_fields(anchored(wish));
  MPI_Comm parent = MPI_COMM_NULL;
  check(real::Comm_get_parent(&parent));
  if (parent != MPI_COMM_NULL) path.insert(path.rfind('.'), text(".", getpid()));
  return path;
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
    tally += unpacked<Tally>(packed).value_or(Tally{});
  }
  if (place == 0) co_return;
  const std::string packed = sluice::packed(tally);
  length = std::ssize(packed);
  co_await route.send(at(place - step), header);
  co_await route.send(at(place - step), bytes_at(address_of(packed.data()), length));
}

}  // namespace

void plan_report(Count first_rank_asking) {
  if (first_rank_asking == kHuge) return;
  const std::string& wish = settings().report;
  immortal<ReportPlan>() = {first_rank_asking,
                            wish.empty() || wish == "summary" ? "" : report_path(wish)};
  start_tally();
}

void deliver_report(Channel& world) {
  const auto& [reporter, path] = immortal<ReportPlan>();
  if (reporter == kHuge) return;
  Tally tally = stop_tally();
  const bool is_own = has_rank_field(settings().report);
  const Tally own = is_own ? tally : Tally{};
  Task merging;
  {
    const Lock lock;
    merging = merge_tallies(world, narrow(reporter), tally);
  }
  progress_until_locked([&] { return merging.done(); });
  merging.rethrow_error();
  if (world.rank != reporter && !is_own) return;
  if (is_own) tally = own;

  const Count limit = only_checks ? lowest_limit.load() : world.limits.least_limit;
  const JobFacts job{hexadecimal(job_key()),
                     world.size,
                     limit,
                     only_checks,
                     is_own ? text(world.rank) : text("0-", world.size - 1),
                     "",
                     origin_of(limit, world.limits),
                     network().name.data()};
  if (!path.empty()) {
    if (replace_file(path, tally.json(job))) return;
    say(text("cannot write the report to ", path, ": ", std::strerror(errno),
             ". Give SLUICE_REPORT a path that this rank can write. The report follows here."));
  }
  print(tally.table(job));
}

}  // namespace sluice
