#include "progress/async.hpp"

#include <cstring>

#include "base/link.hpp"
#include "base/text.hpp"
#include "log/say.hpp"
#include "mpi/quirks.hpp"
#include "progress/helper_thread.hpp"
#include "progress/mtl_send.hpp"
#include "settings/settings.hpp"

namespace sluice {
namespace {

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

  [[nodiscard]] bool openmpi() const { return add_callback != nullptr; }
  [[nodiscard]] bool mpich() const { return start_async != nullptr && is_complete != nullptr; }
};

const Hooks& hooks() { return immortal<Hooks>(); }

std::atomic<bool> is_listening = false;
std::atomic<bool> may_use_thread = false;
std::atomic<int> thread_error = 0;

// The rounds of a hook, which the MPI calls each time that it polls.
class Polls {
 public:
  // Returns whether any task advanced.
  static bool count(Caller caller) {
    // Not an atomic decrement, which would cost more than a lost count.
    const Count left = left_.load(std::memory_order_relaxed);
    if (left <= 0) return run_rounds(caller);
    left_.store(left - 1, std::memory_order_relaxed);
    return false;
  }

  static void hurry() {
    left_.store(0, std::memory_order_relaxed);
    gap_.store(0, std::memory_order_relaxed);
  }

 private:
  static constexpr Count kIdleGap = 4096;
  static constexpr Count kGapPerRequest = 16;

  // Rounds that test many requests and find nothing to do are spaced out in proportion.
  [[gnu::noinline]] static bool run_rounds(Caller caller) {
    constexpr Count kFew = 8;
    const Count crowd =
        std::clamp<Count>(static_cast<Count>(Pending::in_flight()), kFew, Sample::kMost) - kFew;
    const bool advanced =
        (is_busy || is_listening || caller == Caller::program) && progress(caller);
    const Count gap = advanced ? 0 : std::min(2 * gap_ + 1, kGapPerRequest * crowd);
    gap_.store(gap, std::memory_order_relaxed);
    left_.store(is_busy ? gap : kIdleGap, std::memory_order_relaxed);
    return advanced;
  }

  static inline std::atomic<Count> left_ = 0;
  static inline std::atomic<Count> gap_ = 0;
};

int openmpi_hook() { return Polls::count(Caller::async) ? 1 : 0; }

// MPICH does not finalise until every hook has said that it is done, so this one is installed
// only while it is needed.
std::atomic<bool> mpich_hook_is_installed = false;

bool mpich_hook_is_needed() { return has_async_progress && (is_listening || is_busy); }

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

bool mpi_allows_threads() {
  int level = MPI_THREAD_SINGLE;
  real::Query_thread(&level);
  return level == MPI_THREAD_MULTIPLE;
}

}  // namespace

// MPICH's hook is second best: it is not called while the MPI waits for a window's lock or epoch.
bool async_progress_needs_thread() { return !hooks().openmpi() && settings().progress_thread; }

void start_async_progress() {
  const Lock lock;
  if (has_async_progress) return;
  if (hooks().openmpi()) hooks().add_callback(openmpi_hook);
  may_use_thread = async_progress_needs_thread() && mpi_allows_threads();
  has_async_progress = hooks().openmpi() || hooks().mpich() || may_use_thread;
  update_async_progress();
}

void stop_async_progress() {
  {
    const Lock lock;
    may_use_thread = false;
    if (has_async_progress.exchange(false) && hooks().openmpi()) {
      hooks().remove_callback(openmpi_hook);
    }
    update_async_progress();
  }
  helper_thread::stop();
}

void keep_listening() {
  const Lock lock;
  is_listening = true;
  update_async_progress();
}

bool work_may_come_unasked() { return is_listening || program_is_threaded(); }

void update_async_progress() {
  Polls::hurry();
  if (quirk::kSendSkipsHooks) {
    keep_progress_in_mtl_sends(has_async_progress && (is_busy || work_may_come_unasked()));
  }
  if (hooks().openmpi() && has_async_progress) {
    return tripwire.stop_blocking_calls(false);
  }
  const bool has_work = is_busy || is_listening;
  if (may_use_thread && !helper_thread::set_work(has_work)) {
    thread_error = errno;
    may_use_thread = false;
    has_async_progress = hooks().mpich();
  }
  if (!may_use_thread && hooks().mpich()) install_mpich_hook();
  // Another thread of the program's may block before there is work, and must be seen even so.
  const bool is_gated = may_use_thread && helper_thread::is_gated;
  const bool is_watched = has_work ? !may_use_thread || is_gated || helper_thread::was_needed
                                   : is_gated && program_is_threaded();
  tripwire.stop_blocking_calls(is_watched);
}

void gate_helper_thread() {
  helper_thread::close_gate();
  const Lock lock;
  update_async_progress();
}

void warn_if_stranded(const char* call) {
  static std::atomic<bool> has_warned = false;
  if (has_async_progress || !is_busy || !async_progress_needs_thread()) return;
  if ((thread_error == 0 && mpi_allows_threads()) || has_warned.exchange(true)) return;
  // Here, since the first rank might never get to print it.
  say(text(call,
           ": split messages stand still during this call, so the job hangs if a rank needs one to "
           "get here. ",
           thread_error != 0
               ? text("The helper thread cannot start: ", std::strerror(thread_error),
                      ". Raise the limit on processes (ulimit -u) or on memory (ulimit -v).")
               : "The MPI refused MPI_THREAD_MULTIPLE, which the helper thread needs. On MVAPICH2, "
                 "set MV2_ENABLE_AFFINITY=0.",
           "\nSLUICE_PROGRESS_THREAD=off silences this."));
}

void poll_now_and_then() {
  program_made_progress.store(true, std::memory_order_relaxed);
  Polls::count(Caller::program);
}

bool is_complete_in_hook(MPI_Request request) { return hooks().is_complete(request) != 0; }

}  // namespace sluice
