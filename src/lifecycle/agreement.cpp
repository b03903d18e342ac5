#include "lifecycle/agreement.hpp"

#include <cmath>
#include <cstdlib>
#include <mutex>

#include "comm/channels.hpp"
#include "datatype/size.hpp"
#include "diagnostics/check.hpp"
#include "diagnostics/explaining.hpp"
#include "diagnostics/report.hpp"
#include "diagnostics/tracker.hpp"
#include "file/late_writes.hpp"
#include "file/pointer_guard.hpp"
#include "gpu/policy.hpp"
#include "lifecycle/pacing.hpp"
#include "log/say.hpp"
#include "mpi/ceiling.hpp"
#include "mpi/raise.hpp"
#include "mpi/shape.hpp"
#include "progress/async.hpp"
#include "rma/window.hpp"

namespace sluice::lifecycle {
namespace {

// The ranks take the least of each field.
struct Terms {
  Limits limits;
  Count id;
  Count highest_tag;
  Count first_rank_near_gpu;
  Count first_rank_with_threads;
  Count first_rank_with_errors;
  Count first_rank_with_warnings;
  Count first_rank_with_report;
  Count first_rank_that_checks;
  Count first_rank_above_ceiling;
  Count first_rank_that_unwraps;
  Count host;
  Count negated_host;

  [[nodiscard]] bool spans_hosts() const { return host != -negated_host; }
};

// The standard promises 32767. Only the world is sure to tell more.
int highest_tag_on(MPI_Comm comm, Lifetime lifetime) {
  int* highest = nullptr;
  int found = 0;
  real::Comm_get_attr(lifetime == Lifetime::world ? MPI_COMM_WORLD : comm, MPI_TAG_UB, &highest,
                      &found);
  return found != 0 ? *highest : 32767;
}

Terms agree(MPI_Comm comm, int rank, Lifetime lifetime, bool is_world) {
  static std::atomic<bool> has_warned = false;
  const Configuration& own = configuration();
  const bool is_first = !has_warned.exchange(true);
  const bool warns = is_first && !own.warnings.empty();
  const Limits limits = Limits::configured(gpu::outlook(), network().ceiling);
  const auto host = static_cast<Count>(mix_text(0, host_name().c_str()) >> 1);
  Terms terms{limits,
              static_cast<Count>(random_key()),
              highest_tag_on(comm, lifetime),
              gpu::may_meet_device_memory() ? rank : kHuge,
              program_is_threaded() ? rank : kHuge,
              own.errors.empty() ? kHuge : rank,
              warns ? rank : kHuge,
              own.settings.report.empty() ? kHuge : rank,
              own.settings.check || only_checks ? rank : kHuge,
              limits.host_limit > network().ceiling ? rank : kHuge,
              own.settings.unwrap == Settings::Unwrap::all ? rank : kHuge,
              host,
              -host};
  check(real::Allreduce(MPI_IN_PLACE, &terms, sizeof terms / sizeof(Count), MPI_INT64_T, MPI_MIN,
                        comm));
  if (is_world) set_job(terms.id, Shape::of(comm).size);
  if (terms.spans_hosts()) gpu::note_several_hosts();
  if (is_first) gpu::warn_of_idle_settings();
  if (terms.first_rank_with_warnings == rank) say(own.warnings);
  if (terms.first_rank_with_errors == rank) say(own.errors);
  if (is_first && terms.first_rank_above_ceiling == rank &&
      terms.limits.host_limit > network().ceiling) {
    say(warning_of_ceiling(terms.limits));
  }
  if (is_first && rank == 0 && own.settings.log && network().is_known()) {
    say(account_of_limit(terms.limits));
  }
  return terms;
}

void prepare_process(MPI_Comm comm) {
  settle_log_file();
  BasicSizes::learn();
  gpu::choose_policy(comm);
  start_explaining();
}

std::shared_ptr<Channel> open_channel(MPI_Comm comm, Lifetime lifetime, bool is_world = false) {
  static std::once_flag prepared;
  std::call_once(prepared, prepare_process, comm);
  int rank = 0;
  check(real::Comm_rank(comm, &rank));
  const Terms terms = agree(comm, rank, lifetime, is_world);
  if (terms.first_rank_with_errors != kHuge) {
    real::Barrier(comm);
    if (is_world) real::Finalize();
    std::exit(EXIT_FAILURE);
  }

  const Lock lock;
  settle_check(terms.first_rank_that_checks != kHuge, !any_channel_is_open());
  if (is_world) plan_report(terms.first_rank_with_report, terms.limits);
  Limits limits = terms.limits;
  if (only_checks) limits.least_limit = limits.shared_limit = kNoLimit;
  auto channel = std::make_shared<Channel>(
      comm, lifetime,
      Channel::Terms{static_cast<Key>(terms.id), limits, narrow(terms.highest_tag),
                     terms.first_rank_near_gpu != kHuge, terms.first_rank_with_threads != kHuge,
                     terms.first_rank_that_unwraps != kHuge, terms.spans_hosts()},
      Channel::Handlers{rma::Window::hear, file::hear_of_writes, file::PointerGuard::hear});
  add_channel(channel, terms.limits, is_world);
  if (limits.pace != kHuge) start_pacing(limits.pace);
  tracker::set_limit(limits.shared_limit);
  return channel;
}

MPI_Comm duplicate(MPI_Comm comm) {
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  check(real::Comm_idup(comm, &copy, &request));
  await_first_contact(request);
  return copy;
}

}  // namespace

void await_first_contact(MPI_Request& request) {
  // The ranks cannot agree on who speaks, so the lowest gets time to end the job first.
  const auto stagger =
      std::chrono::milliseconds(std::lround(1500 * std::log2(rank_in_world() + 1)));
  const Deadline deadline(settings().start_timeout + stagger);
  progress_until([&] {
    int complete = 0;
    check(real::Test(&request, &complete, MPI_STATUS_IGNORE));
    if (complete == 0 && deadline.has_passed()) {
      stop_job(text("some ranks run without Sluice: they have not answered in ",
                    settings().start_timeout.count(),
                    " ms. They would get short messages, so the job stops.\n"
                    "Start it with `sluice mpirun ...`, which forwards LD_PRELOAD to every rank, "
                    "and install Sluice at the same path on every host.\n"
                    "If they are only slow to start, raise SLUICE_START_TIMEOUT."));
    }
    return complete != 0;
  });
}

std::shared_ptr<Channel> open_world_channel() {
  tracker::note_world();
  return open_channel(duplicate(MPI_COMM_WORLD), Lifetime::world, true);
}

std::shared_ptr<Channel> open_session_channel(MPI_Comm intracomm) {
  return open_channel(duplicate(intracomm), Lifetime::session);
}

std::shared_ptr<Channel> open_channel_across(MPI_Comm intercomm, bool high, Lifetime lifetime) {
  MPI_Comm merged = MPI_COMM_NULL;
  check(real::Intercomm_merge(intercomm, high ? 1 : 0, &merged));
  return open_channel(merged, lifetime);
}

}  // namespace sluice::lifecycle
