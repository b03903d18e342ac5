#include "diagnostics/check.hpp"

#include <bit>
#include <climits>
#include <map>
#include <mutex>

#include "datatype/decode.hpp"
#include "log/backtrace.hpp"
#include "log/log.hpp"
#include "log/say.hpp"
#include "mpi/raise.hpp"
#include "wrapped/displacements.hpp"

namespace sluice {
namespace {

std::string verdict_on_count(Count count, bool is_mended) {
  const std::string fact = text("negative count ", count, ", which Sluice would ");
  if (is_mended) return text(fact, "repair to ", count + kIntRange, ".");
  return fact + "leave to the MPI to reject. If it wrapped in an int, set SLUICE_UNWRAP=all.";
}

struct SizesAnnounced {
  std::mutex mutex;
  std::map<Site, Count> by_site;

  bool has_doubled(const Site& site, Count bytes) {
    const std::lock_guard guard(mutex);
    Count& announced = by_site[site];
    if (bytes / 2 < announced) return false;
    announced = bytes;
    return true;
  }
};

// The first large message of a site may be harmless, and a later one fatal.
void announce_split(const CallInfo& call, const Decision& decision) {
  tally(call.name, {.split = 1, .largest = decision.bytes});
  if (!immortal<SizesAnnounced>().has_doubled(call_site(), decision.bytes)) return;
  say_once(call.name, text("size ", std::bit_width(static_cast<Key>(decision.bytes))),
           text("would split ", decision.bytes, " bytes at a limit of ", decision.limit,
                ". Send less at a time, or run without SLUICE_CHECK."),
           Detail::call_site);
}

}  // namespace

void settle_check(bool any_rank_checks, bool is_first_channel) {
  if (is_first_channel) only_checks = any_rank_checks;
  if (any_rank_checks == only_checks) return;
  stop_job(
      "this job splits messages, but is joining one that runs with SLUICE_CHECK and would get them "
      "short. Give both the same SLUICE_CHECK.");
}

void announce_staging(const CallInfo& call, Count bytes) {
  tally(call.name, {.staged = 1, .largest = bytes});
  say_once(call.name, "memory",
           text("would stage ", bytes,
                " bytes of GPU memory, which this MPI may not take here. Pass a copy in host "
                "memory, or run without SLUICE_CHECK."),
           Detail::call_site);
}

void Findings::announce(const CallInfo& call) const {
  const auto found = [&call](const char* topic, const std::string& message, const Totals& totals) {
    tally(call.name, totals);
    say_once(call.name, topic, message, Detail::call_site);
  };
  const Settings::Unwrap unwrap = settings().unwrap;
  if (bytes == kHuge && least_count < 0) {
    const bool is_mended = unwrap == Settings::Unwrap::all && least_count >= INT_MIN;
    found("count", verdict_on_count(least_count, is_mended), {.repaired = is_mended ? 1 : 0});
  } else if (bytes != kHuge && decision.is_split) {
    announce_split(call, decision);
  }
  if (displacements_wrapped) {
    found("displacements",
          "would repair displacements that wrapped past 2^31. Use 64-bit integers and the call's "
          "_c form.",
          {.repaired = 1});
  }
  if (call.support != Support::native && bytes > INT_MAX && greatest_count > INT_MAX) {
    throw Failure{MPI_ERR_COUNT, text("this MPI cannot take a count of ", greatest_count,
                                      " unless the call is split. Run without SLUICE_CHECK.")};
  }
}

}  // namespace sluice
