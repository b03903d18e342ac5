#include "comm/channels.hpp"

#include <unistd.h>

#include <array>
#include <cmath>
#include <cstdlib>
#include <mutex>
#include <vector>

#include "datatype/decode.hpp"
#include "datatype/size.hpp"
#include "diagnostics/check.hpp"
#include "diagnostics/crash.hpp"
#include "diagnostics/raise.hpp"
#include "diagnostics/report.hpp"
#include "diagnostics/say.hpp"
#include "gpu/policy.hpp"
#include "progress/driver.hpp"

namespace sluice {
namespace {

struct Channels {
  std::vector<std::shared_ptr<Channel>> open;
  Channel* world = nullptr;
  Count widest_limit = 0;
  Limits strictest;
  std::unordered_set<Key> warned_topics;
};

Channels& channels() { return immortal<Channels>(); }

// The ranks take the least of each field.
struct Terms {
  Limits limits;
  Count id;
  Count first_rank_with_errors;
  Count first_rank_with_warnings;
  Count first_rank_with_report;
  Count first_rank_that_checks;
};

Terms agree(MPI_Comm comm, int rank) {
  static std::atomic<bool> has_warned = false;
  const Configuration& own = configuration();
  const bool warns = !has_warned.exchange(true) && !own.warnings.empty();
  Terms terms{Limits::configured(gpu::expects_to_stage()),
              static_cast<Count>(random_key()),
              own.errors.empty() ? kHuge : rank,
              warns ? rank : kHuge,
              own.settings.report.empty() ? kHuge : rank,
              own.settings.check || only_checks ? rank : kHuge};
  check(real::Allreduce(MPI_IN_PLACE, &terms, sizeof terms / sizeof(Count), MPI_INT64_T, MPI_MIN,
                        comm));
  if (terms.first_rank_with_warnings == rank) say(own.warnings);
  if (terms.first_rank_with_errors == rank) say(own.errors);
  return terms;
}

std::shared_ptr<Channel> open_channel(MPI_Comm comm, bool is_world) {
  static std::once_flag prepared;
  std::call_once(prepared, [] {
    BasicSizes::learn();
    gpu::choose_policy();
    start_crash_explainer();
  });
  int rank = 0;
  check(real::Comm_rank(comm, &rank));
  const Terms terms = agree(comm, rank);
  if (terms.first_rank_with_errors != kHuge) {
    real::Barrier(comm);
    if (is_world) real::Finalize();
    std::exit(EXIT_FAILURE);
  }

  const Lock lock;
  Channels& all = channels();
  if (all.open.empty()) start_layout_cache();
  settle_check(terms.first_rank_that_checks != kHuge, all.open.empty());
  if (is_world) plan_report(terms.first_rank_with_report);
  Limits limits = terms.limits;
  if (only_checks) limits.limit = kNoLimit;
  auto channel = all.open.emplace_back(std::make_shared<Channel>(comm, terms.id, limits));
  if (is_world) all.world = channel.get();
  all.widest_limit = std::max(all.widest_limit, terms.limits.limit);
  all.strictest = all.strictest.within(terms.limits);
  threshold = all.strictest.limit;
  BasicSizes::set_threshold(threshold);
  start_driver(is_world);
  return channel;
}

MPI_Comm duplicate(MPI_Comm comm) {
  MPI_Comm copy = MPI_COMM_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  check(real::Comm_idup(comm, &copy, &request));
  await_first_contact(request);
  return copy;
}

void await_all_ranks(const Channel& channel, auto meanwhile) {
  MPI_Request barrier = MPI_REQUEST_NULL;
  check(real::Ibarrier(channel.comm, &barrier));
  progress_until([&] {
    meanwhile();
    int complete = 0;
    check(real::Test(&barrier, &complete, MPI_STATUS_IGNORE));
    return complete != 0;
  });
}

bool channels_are_quiet() {
  return std::all_of(channels().open.begin(), channels().open.end(),
                     [](const auto& channel) { return channel->is_quiet(); });
}

void decline_unwanted_offers() {
  const Lock lock;
  for (const auto& channel : channels().open) {
    channel->read_inbox();
    for (const Offer* offer : channel->offers.unwanted()) channel->decline(*offer);
  }
}

}  // namespace

void await_first_contact(MPI_Request& request) {
  // The ranks cannot agree on who speaks, so the lowest gets time to end the job first.
  const auto turn = std::chrono::milliseconds(std::lround(1500 * std::log2(rank_in_world() + 1)));
  const Deadline deadline(settings().start_timeout + turn);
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
  return open_channel(duplicate(MPI_COMM_WORLD), true);
}

std::shared_ptr<Channel> open_session_channel(MPI_Comm intracomm) {
  auto channel = open_channel(duplicate(intracomm), false);
  channel->is_of_session = true;
  return channel;
}

std::shared_ptr<Channel> open_channel_across(MPI_Comm intercomm, bool high) {
  MPI_Comm merged = MPI_COMM_NULL;
  check(real::Intercomm_merge(intercomm, high ? 1 : 0, &merged));
  return open_channel(merged, false);
}

std::shared_ptr<Channel> world_channel() {
  const Lock lock;
  return channels().world != nullptr ? channels().world->shared_from_this() : nullptr;
}

bool is_world_channel(const Channel& channel) {
  const Lock lock;
  return &channel == channels().world;
}

Limits local_limits() {
  const Lock lock;
  return channels().strictest;
}

Count widest_limit() {
  const Lock lock;
  return std::max<Count>(channels().widest_limit, threshold);
}

bool any_channel_is_open() {
  const Lock lock;
  return !channels().open.empty();
}

void settle_debts(std::chrono::milliseconds patience) {
  const Deadline deadline(patience);
  progress_until_locked([&] { return channels_are_quiet() || deadline.has_passed(); });
}

void close_unused_channels() {
  const Lock lock;
  Channels& all = channels();
  const auto closed = std::erase_if(all.open, [&](const auto& channel) {
    if (channel.use_count() == 1) channel->read_inbox();
    return channel.use_count() == 1 && channel.get() != all.world;
  });
  if (closed == 0 || !all.open.empty()) return;
  stop_driver();
  stop_layout_cache();
}

// After the first barrier no receive can be posted, so an offer that none covers is unwanted.
// After the second, every offer has had its answer.
void drain_channels() {
  const auto become_quiet = [] {
    progress_until_locked([] {
      decline_unwanted_offers();
      return channels_are_quiet();
    });
  };
  await_all_ranks(*channels().world, [] {});
  become_quiet();
  await_all_ranks(*channels().world, decline_unwanted_offers);
  become_quiet();
  const Lock lock;
  abandon_tasks();
  channels().world = nullptr;
}

void keep_serving_sessions() {
  const Lock lock;
  if (channels().world == nullptr && !channels().open.empty()) start_driver(false);
}

void warn_once(const char* topic, const std::string& warning) {
  const Lock lock;
  const Key key = mix_text(0, topic);
  if (channels().world != nullptr) return channels().world->warn_once(key, with_origin(warning));
  if (channels().warned_topics.insert(key).second) say(warning);
}

Key random_key() {
  Key key = 0;
  if (getentropy(&key, sizeof key) == 0) return key;
  return mix(getpid(), std::chrono::system_clock::now().time_since_epoch().count());
}

}  // namespace sluice
