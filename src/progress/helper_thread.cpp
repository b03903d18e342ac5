#include "progress/helper_thread.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/thread.hpp"
#include "progress/async.hpp"

namespace sluice::helper_thread {
namespace {

using namespace std::chrono_literals;

struct State {
  std::optional<pthread_t> thread;  // Under the Lock.
  std::mutex mutex;
  std::condition_variable alarm;
  std::atomic<bool> has_work = false;
  std::atomic<bool> is_parked = false;
  std::atomic<bool> is_stopping = false;

  // Each side sets its own and then reads the other's, so that one of them yields.
  std::atomic<int> calls_inside = 0;
  std::atomic<bool> is_in_round = false;
};

State& state() { return immortal<State>(); }

thread_local bool is_helper = false;

void await_end_of_round() {
  while (state().is_in_round && !is_helper) yield_to_other_threads();
}

bool try_round() {
  state().is_in_round = true;
  const bool advanced = (!is_gated || state().calls_inside > 0) && run_round(Caller::async);
  if (advanced && !was_needed.exchange(true)) {
    const Lock lock;
    update_async_progress();
  }
  state().is_in_round = false;
  return advanced;
}

void park() {
  State& self = state();
  std::unique_lock guard(self.mutex);
  self.is_parked = true;
  self.alarm.wait(guard, [&] { return self.has_work || self.is_stopping; });
  self.is_parked = false;
}

void wake() {
  const std::lock_guard guard(state().mutex);
  state().alarm.notify_one();
}

// It naps rather than be woken for each message, which would cost more than a small one takes.
void run() {
  constexpr std::chrono::microseconds kShortestNap = 20us;
  constexpr std::chrono::microseconds kLongestNap = 1ms;
  constexpr int kIdleNapsBeforeParking = 100;
  is_helper = true;
  auto nap = kLongestNap;
  for (int idle_naps = 0; !state().is_stopping;) {
    std::this_thread::sleep_for(is_busy || nap < kLongestNap ? nap : 4 * nap);
    nap = std::min(2 * nap, kLongestNap);
    if (program_made_progress.exchange(false)) {
      idle_naps = 0;
    } else if (state().has_work) {
      while (!program_made_progress && try_round()) nap = kShortestNap;
    } else if (++idle_naps >= kIdleNapsBeforeParking) {
      park();
    }
  }
}

// The program's callbacks get as much as they have on its first thread.
std::size_t stack_size() {
  constexpr rlim_t kLeast = 8 * kMiB;
  constexpr rlim_t kMost = 1024 * kMiB;
  rlimit limit{};
  getrlimit(RLIMIT_STACK, &limit);
  return std::clamp(limit.rlim_cur, kLeast, kMost);
}

}  // namespace

bool set_work(bool has_work) {
  State& self = state();
  self.has_work = has_work;
  if (!has_work) return true;
  if (self.is_parked) wake();
  if (!self.thread) self.thread = start_thread("sluice", run, stack_size());
  return self.thread.has_value();
}

void stop() {
  std::optional<pthread_t> thread;
  if (const Lock lock; !(thread = std::exchange(state().thread, std::nullopt))) return;
  state().is_stopping = true;
  wake();
  pthread_join(*thread, nullptr);
  state().is_stopping = false;
}

void close_gate() {
  is_gated = true;
  await_end_of_round();
}

void InsideMpi::enter() { ++state().calls_inside; }

void InsideMpi::leave() {
  if (--state().calls_inside == 0) await_end_of_round();
}

}  // namespace sluice::helper_thread
