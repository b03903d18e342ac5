#include "progress/async.hpp"

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/link.hpp"
#include "base/thread.hpp"
#include "progress/scheduler.hpp"
#include "settings/settings.hpp"

namespace sluice {
namespace {

using namespace std::chrono_literals;

template <class Function>
Function* extension(const char* name) {
  return reinterpret_cast<Function*>(sluice_mpi_function(name));
}

// These are looked up by name, as the headers that the back end was built with may be older.
struct Hooks {
  using OpenMpiCallback = int();
  using MpichCallback = int(void*);

  int (*add_callback)(OpenMpiCallback*) =
      extension<int(OpenMpiCallback*)>("opal_progress_register");
  int (*remove_callback)(OpenMpiCallback*) =
      extension<int(OpenMpiCallback*)>("opal_progress_unregister");
  int (*start_async)(MpichCallback*, void*,
                     int) = extension<int(MpichCallback*, void*, int)>("PMPIX_Async_start");
  int (*is_complete)(MPI_Request) = extension<int(MPI_Request)>("PMPIX_Request_is_complete");
  void (*enter_lock)() = extension<void()>("MPIR_Ext_cs_enter");
  void (*yield_lock)() = extension<void()>("MPIR_Ext_cs_yield");
  void (*exit_lock)() = extension<void()>("MPIR_Ext_cs_exit");

  [[nodiscard]] bool openmpi() const { return add_callback != nullptr; }
  [[nodiscard]] bool mpich() const { return start_async != nullptr && is_complete != nullptr; }
};

const Hooks& hooks() { return immortal<Hooks>(); }

std::atomic<bool> watching_when_idle = false;

// A round takes time in proportion to the requests in flight. So when rounds find nothing to do,
// drivers space them out in that proportion, and small calls cost the same however much is pending.
Count crowd() {
  constexpr Count kFew = 8;
  return std::max<Count>(static_cast<Count>(Pending::in_flight()) - kFew, 0);
}

// The rounds of a hook, which the MPI calls each time that it polls.
class Polls {
 public:
  // Returns whether any task advanced.
  static bool count(Caller caller) {
    // Not an atomic decrement, which would cost more than a lost count.
    const Count left = left_.load(std::memory_order_relaxed);
    if (left <= 0) return run_round(caller);
    left_.store(left - 1, std::memory_order_relaxed);
    return false;
  }

  static void hurry() { left_ = gap_ = 0; }

 private:
  static constexpr Count kIdleGap = 4096;
  static constexpr Count kGapPerRequest = 16;

  [[gnu::noinline]] static bool run_round(Caller caller) {
    const bool advanced = (is_busy || watching_when_idle) && progress(caller);
    gap_ = advanced ? 0 : std::min(2 * gap_ + 1, kGapPerRequest * crowd());
    left_ = is_busy ? gap_.load() : kIdleGap;
    return advanced;
  }

  static inline std::atomic<Count> left_ = 0;
  static inline std::atomic<Count> gap_ = 0;
};

int openmpi_hook() { return Polls::count(Caller::async) ? 1 : 0; }

// MPICH does not finalise until every hook has said that it is done, so this one is installed
// only while it is needed.
std::atomic<bool> mpich_hook_is_installed = false;

bool mpich_hook_is_needed() { return has_async_progress && (watching_when_idle || is_busy); }

int mpich_hook(void* /*state*/) {
  constexpr int kCallAgain = 0;
  constexpr int kDone = 1;
  Polls::count(Caller::mpich_hook);
  if (mpich_hook_is_needed()) return kCallAgain;
  mpich_hook_is_installed = false;
  // Work that arrived just now may have found the hook still installed.
  return mpich_hook_is_needed() && !mpich_hook_is_installed.exchange(true) ? kCallAgain : kDone;
}

void install_mpich_hook() {
  constexpr int kDefaultStream = 0x3c000000;  // MPIX_STREAM_NULL
  if (mpich_hook_is_needed() && !mpich_hook_is_installed.exchange(true)) {
    hooks().start_async(mpich_hook, nullptr, kDefaultStream);
  }
}

class HelperThread {
 public:
  [[nodiscard]] bool is_running() const { return thread_.joinable(); }

  void start() {
    stopping_ = false;
    thread_ = start_thread("sluice", [this] { run(); });
  }

  void stop() {
    stopping_ = true;
    wake();
    thread_.join();
  }

  void wake() {
    const std::lock_guard guard(mutex_);
    alarm_.notify_one();
  }

 private:
  static constexpr std::chrono::microseconds kShortestNap = 20us;
  static constexpr std::chrono::microseconds kLongestNap = 1ms;
  static constexpr std::chrono::microseconds kNapPerRequest = 10us;
  static constexpr auto kIdleInterval = 250ms;

  void run() {
    for (auto nap = kShortestNap; !stopping_;) {
      if (!is_busy && !park()) continue;
      if (program_made_progress.exchange(false)) {
        std::this_thread::sleep_for(kLongestNap);
      } else if (progress(Caller::async)) {
        nap = kShortestNap;
      } else {
        std::this_thread::sleep_for(nap);
        nap = std::min(2 * nap, kLongestNap + kNapPerRequest * crowd());
      }
    }
  }

  // Returns whether a round is due.
  bool park() {
    std::unique_lock guard(mutex_);
    alarm_.wait_for(guard, kIdleInterval, [this] { return is_busy || stopping_; });
    return !stopping_ && (is_busy || watching_when_idle);
  }

  std::thread thread_;
  std::mutex mutex_;
  std::condition_variable alarm_;
  std::atomic<bool> stopping_ = false;
};

HelperThread& helper() { return immortal<HelperThread>(); }

bool mpi_allows_threads() {
  int level = MPI_THREAD_SINGLE;
  real::Query_thread(&level);
  return level == MPI_THREAD_MULTIPLE;
}

}  // namespace

// MPICH's hook is second best: it is not called while the MPI waits for a window's lock or epoch.
bool async_progress_needs_thread() { return !hooks().openmpi() && settings().progress_thread; }

void start_async_progress(bool watch_when_idle) {
  if (watch_when_idle) watching_when_idle = true;
  if (!has_async_progress) {
    if (hooks().openmpi()) hooks().add_callback(openmpi_hook);
    if (async_progress_needs_thread() && mpi_allows_threads()) helper().start();
    has_async_progress = hooks().openmpi() || hooks().mpich() || helper().is_running();
  }
  wake_async_progress();
}

void stop_async_progress() {
  if (helper().is_running()) helper().stop();
  if (has_async_progress.exchange(false) && hooks().openmpi())
    hooks().remove_callback(openmpi_hook);
  watching_when_idle = false;
}

void wake_async_progress() {
  Polls::hurry();
  if (helper().is_running()) {
    helper().wake();
  } else if (hooks().mpich()) {
    install_mpich_hook();
  }
}

void poll_now_and_then() { Polls::count(Caller::program); }

// The lock is recursive, so this works whether or not the thread has it.
void yield_mpi_lock() {
  hooks().enter_lock();
  hooks().yield_lock();
  hooks().exit_lock();
}

bool is_complete_in_hook(MPI_Request request) { return hooks().is_complete(request) != 0; }

}  // namespace sluice
