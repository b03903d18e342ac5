#include "log/log.hpp"

#include <atomic>
#include <mutex>

#include "base/lifetime.hpp"
#include "base/text.hpp"
#include "log/backtrace.hpp"
#include "log/meter.hpp"
#include "log/say.hpp"
#include "settings/settings.hpp"

namespace sluice {
namespace {

std::atomic<bool> is_tallying = false;

struct SharedTally {
  std::mutex mutex;
  Tally tally;
};

}  // namespace

void log_split(std::string_view call, Count bytes, Count limit) {
  if (settings().log) log_line(text(call, ": split ", bytes, " bytes at a limit of ", limit));
  Meter::expect(bytes);
  tally(call, {.split = 1, .largest = bytes});
}

void log_staged(std::string_view call, Count bytes) {
  if (settings().log) log_line(text(call, ": staged ", bytes, " bytes through host memory"));
  tally(call, {.staged = 1, .largest = bytes});
}

void tally(std::string_view call, const Totals& totals) {
  if (!is_tallying) return;
  const Site site = call_site();
  const std::lock_guard guard(immortal<SharedTally>().mutex);
  immortal<SharedTally>().tally.add(call, site, totals);
}

void start_tally() { is_tallying = true; }

Tally stop_tally() {
  is_tallying = false;
  const std::lock_guard guard(immortal<SharedTally>().mutex);
  return std::exchange(immortal<SharedTally>().tally, {});
}

}  // namespace sluice
