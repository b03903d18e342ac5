#include "diagnostics/report.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/archive.hpp"
#include "base/files.hpp"
#include "diagnostics/check.hpp"
#include "log/log.hpp"
#include "log/say.hpp"
#include "log/speaker.hpp"
#include "mpi/ceiling.hpp"
#include "transfer/route.hpp"

namespace sluice {
namespace {

struct ReportPlan {
  Count reporter = kHuge;
  std::string path;  // Empty for the table.
  bool is_named_for_job = false;
  JobFacts job;
  std::atomic<bool> is_begun = false;  // In part.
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

bool has_job_field(std::string_view path) {
  for (auto at = path.find('%'); at != std::string_view::npos; at = path.find('%', at + 2)) {
    if (path.substr(at, 2) == "%j") return true;
  }
  return false;
}

bool holds_own_report(const std::string& path) {
  struct stat facts {};
  return lstat(path.c_str(), &facts) == 0 && S_ISREG(facts.st_mode) &&
         read_file(path).value_or("").find(immortal<ReportPlan>().job.key) != std::string::npos;
}

// The steps of a batch job share its number, so each takes the first name that is free.
std::string claim_path() {
  const auto& plan = immortal<ReportPlan>();
  std::string path = plan.path;
  for (int step = 2; plan.is_named_for_job; ++step) {
    if (create_file(path) || errno != EEXIST || holds_own_report(path)) break;
    path = std::string(plan.path).insert(plan.path.rfind('.'), text("-", step));
  }
  return path;
}

// What becomes of a report that a rank of this job has written already.
enum class Earlier { replaced, kept };

void write_report(const Tally& tally, const std::string& ranks, const char* cause,
                  Earlier earlier = Earlier::replaced) {
  JobFacts job = immortal<ReportPlan>().job;
  job.counted_ranks = ranks;
  job.cut_short_by = cause;
  if (const std::string path = claim_path(); !path.empty()) {
    if (earlier == Earlier::kept && holds_own_report(path)) return;
    if (replace_file(path, tally.json(job))) return;
    say(text("cannot write the report to ", path, ": ", std::strerror(errno),
             ". Give SLUICE_REPORT a path that this rank can write. The report follows here."));
  }
  print(tally.table(job));
}

}  // namespace

void plan_report(Count first_rank_asking, const Limits& limits) {
  if (first_rank_asking == kHuge) return;
  const std::string& wish = settings().report;
  auto& plan = immortal<ReportPlan>();
  plan.reporter = first_rank_asking;
  plan.path = wish.empty() || wish == "summary" ? "" : report_path(wish);
  plan.is_named_for_job = has_job_field(wish);
  plan.job = {hexadecimal(job_key()),
              ranks_in_world(),
              limits.least_limit,
              only_checks,
              "",
              "",
              origin_of(limits.least_limit, limits),
              network().name.data()};
  start_tally();
}

void deliver_report(Channel& world) {
  const Count reporter = immortal<ReportPlan>().reporter;
  if (reporter == kHuge) return;
  const Tally own = tally_so_far();
  Tally all = own;
  Task merging;
  {
    const Lock lock;
    merging = merge_tallies(world, narrow(reporter), all);
  }
  progress_until_locked([&] { return merging.done(); });
  stop_tally();
  merging.rethrow_error();
  if (has_rank_field(settings().report)) {
    write_report(own, text(world.rank), "");
  } else if (world.rank == reporter) {
    write_report(all, text("0-", world.size - 1), "");
  }
}

void deliver_partial_report(const char* cause) {
  if (!is_tallying() || settings().report.empty()) return;
  const bool is_own = has_rank_field(settings().report);
  if (immortal<ReportPlan>().is_begun.exchange(true)) return;
  if (is_own || elect_speaker(mix_text(0, "report"))) {
    // A rank that has died no longer speaks for the job, but its report tells the first cause.
    write_report(tally_so_far(), text(rank_in_world()), cause, Earlier::kept);
  }
}

void deliver_partial_report(const char* cause, const Tally& tally, const std::string& ranks) {
  if (has_rank_field(settings().report)) return deliver_partial_report(cause);
  if (!is_tallying() || settings().report.empty()) return;
  immortal<ReportPlan>().is_begun = true;
  elect_speaker(mix_text(0, "report"));
  write_report(tally, ranks, cause);
}

}  // namespace sluice
