#include "log/log.hpp"

#include <array>
#include <atomic>
#include <mutex>

#include "base/key.hpp"
#include "base/lifetime.hpp"
#include "base/text.hpp"
#include "log/backtrace.hpp"
#include "log/say.hpp"
#include "settings/settings.hpp"

namespace sluice {
namespace {

std::atomic<bool> has_tally = false;

// The program's latest call on this thread.
struct LatestCall {
  const char* name = "";
  Count bytes = 0;
};
thread_local LatestCall latest_call;

struct SharedTally {
  std::mutex mutex;
  Tally tally;
};

}  // namespace

void log_split(std::string_view call, Count bytes, Count limit) {
  if (settings().log) log_line(text(call, ": split ", bytes, " bytes at a limit of ", limit));
  tally(call, {.split = 1, .largest = bytes});
}

void log_staged(std::string_view call, Count bytes) {
  if (settings().log) log_line(text(call, ": staged ", bytes, " bytes through host memory"));
  tally(call, {.staged = 1, .largest = bytes});
}

void tally(std::string_view call, Totals totals) {
  if (!has_tally) return;
  // A reduction stages its input and its result, but is no larger for that.
  if (totals.staged > 0 && latest_call.bytes > 0 && call == latest_call.name) {
    totals.largest = std::min(totals.largest, latest_call.bytes);
  }
  const Site site = call_site();
  const std::lock_guard guard(immortal<SharedTally>().mutex);
  immortal<SharedTally>().tally.add(call, site, totals);
}

void start_tally() { has_tally = true; }

bool is_tallying() { return has_tally.load(std::memory_order_relaxed); }

Tally tally_so_far() {
  const std::lock_guard guard(immortal<SharedTally>().mutex);
  return immortal<SharedTally>().tally;
}

void stop_tally() { has_tally = false; }

// Behind a binding or a profiler, many sites share a return address, and finding the site takes
// microseconds. So there a short call is looked at only if it is the largest of them all.
void tally_call(const char* call, Count bytes, const Integers& integers,
                const void* return_address) {
  constexpr Count kShort = 16 * kKiB;
  struct Seen {
    const char* call;
    const void* return_address;
    Count largest;
    Integers integers;
    bool is_one_site;
  };
  thread_local std::array<Seen, 256> cache{};
  latest_call = {call, bytes};
  if (bytes == 0 && integers.largest() == 0) return;
  Seen& seen = cache[mix(address_of(call), address_of(return_address)) % cache.size()];
  if (seen.call != call || seen.return_address != return_address) {
    seen = {call, return_address, 0, {}, is_return_to(call_site(), return_address)};
  }
  const Integers before = seen.integers;
  const bool is_record = (seen.integers += integers) != before || bytes > seen.largest;
  if (!is_record && (seen.is_one_site || std::max<Count>(bytes, integers.largest()) < kShort))
    return;
  seen.largest = std::max(seen.largest, bytes);
  tally(call, {.largest_seen = bytes, .integers = integers});
}

}  // namespace sluice
