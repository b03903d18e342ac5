#include "diagnostics/watchdog.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <list>
#include <mutex>
#include <span>
#include <thread>
#include <tuple>
#include <unordered_map>

#include "base/text.hpp"
#include "base/thread.hpp"
#include "diagnostics/handoff.hpp"
#include "diagnostics/hang.hpp"
#include "log/backtrace.hpp"
#include "log/say.hpp"
#include "settings/settings.hpp"

namespace sluice {
namespace {

constexpr std::size_t kLongestList = 8;

class Activity;

// A request of the program's, so that a stuck Wait can say what it waits for.
struct Origin {
  Posting posting;
  std::weak_ptr<Activity> work;  // Alive while split, and not yet done.
};

struct WatchList {
  std::recursive_mutex mutex;
  std::list<Activity*> activities;
  std::unordered_map<MPI_Request, Origin> origins;
};

WatchList& watch_list() { return immortal<WatchList>(); }

// A call in progress, or the work that a split one has left behind. For use under the mutex.
class Activity : public Meter {
 public:
  explicit Activity(const CallRecord& record)
      : posting{RecordedCall(record)},
        place_(watch_list().activities.insert(watch_list().activities.end(), this)) {}

  ~Activity() {
    const std::lock_guard guard(watch_list().mutex);
    watch_list().activities.erase(place_);
  }

  Posting posting;
  std::vector<MPI_Request> requests;                 // That it takes.
  std::optional<pthread_t> thread = pthread_self();  // Until the call returns.

  // The watchdog's own.
  Count bytes_at_last_look = -1;
  std::chrono::steady_clock::time_point still_since;
  bool is_reported = false;

 private:
  std::list<Activity*>::iterator place_;
};

// The array of requests that a call takes, if any.
std::span<MPI_Request> requests_of(const RecordedCall& call) {
  const auto names_call = [&call](const char* prefix) { return call.name().starts_with(prefix); };
  constexpr std::array kPrefixes{"MPI_Wait", "MPI_Test", "MPI_Start", "MPI_Request_free"};
  if (std::none_of(kPrefixes.begin(), kPrefixes.end(), names_call)) return {};
  MPI_Request* const first = *call.get<MPI_Request*>(call.has("handles") ? "handles" : "handle");
  const int length = call.get<int>("length").value_or(1);
  return {first, first != nullptr && length > 0 ? static_cast<std::size_t>(length) : 0};
}

Handoff stuck_thread_context;

void offer_context(int /*signal*/, siginfo_t* /*info*/, void* context) {
  const int saved_errno = errno;
  stuck_thread_context.offer(context, std::chrono::seconds(5));
  errno = saved_errno;
}

// Takes a real-time signal that the program does not use. Returns 0 if there is none.
int claim_signal() {
  for (int signal = SIGRTMAX; signal >= SIGRTMIN; --signal) {
    struct sigaction action {};
    if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_sigaction = offer_context;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    if (sigaction(signal, &action, nullptr) == 0) return signal;
  }
  return 0;
}

std::string backtrace_of(pthread_t thread) {
  static const int signal = claim_signal();
  prepare_unwinder();
  Stack stack;
  if (signal != 0 && pthread_kill(thread, signal) == 0) {
    stuck_thread_context.take(std::chrono::seconds(2), [&stack](void* context) {
      stack = stack_of({static_cast<ucontext_t*>(context)});
    });
  }
  std::erase_if(stack, [](const Frame& frame) { return frame.owner == Frame::Owner::sluice; });
  if (stack.empty()) return "no backtrace: the thread takes no signal, or libunwind is missing\n";
  return "backtrace:\n" + listing(stack);
}

std::string titled_list(const char* title, const std::vector<std::string>& items) {
  std::string lines = items.empty() ? "" : text(title, ":\n");
  for (std::size_t i = 0; i < std::min(items.size(), kLongestList); ++i) {
    lines += text("  ", items[i], "\n");
  }
  if (items.size() > kLongestList) lines += text("  and ", items.size() - kLongestList, " more\n");
  return lines;
}

std::vector<const Origin*> origins_of(const Activity& activity) {
  std::vector<const Origin*> origins;
  for (MPI_Request request : activity.requests) {
    const auto entry = watch_list().origins.find(request);
    if (entry != watch_list().origins.end()) origins.push_back(&entry->second);
  }
  return origins;
}

std::string pending_operations() {
  std::vector<std::string> items;
  for (const Activity* activity : watch_list().activities) {
    if (activity->thread || (activity->due == 0 && !activity->posting.call.has_buffers())) continue;
    items.push_back(
        text(activity->posting.description(), ": ", progress_of(activity->posting, *activity)));
  }
  return items.empty() ? "no other split operation is pending\n"
                       : titled_list("pending split operations", items);
}

void report_stuck(const Activity& stuck) {
  std::string lines = text("stuck for ", spelt_time(settings().watchdog), " in ",
                           stuck.posting.description(), "\n");
  if (stuck.posting.bytes > 0 || stuck.due > 0) lines += progress_of(stuck.posting, stuck) + "\n";
  const std::vector<const Origin*> origins = origins_of(stuck);
  std::vector<std::string> requests;
  requests.reserve(origins.size());
  for (const Origin* origin : origins) requests.push_back(origin->posting.description());
  lines += titled_list("its requests", requests) + pending_operations();

  const auto work = origins.empty() ? nullptr : origins[0]->work.lock();
  lines += diagnosis(origins.empty() ? stuck.posting : origins[0]->posting, work ? *work : stuck);
  say(text(lines, "\n", backtrace_of(*stuck.thread)));
}

// A call is stuck once no split transfer of this rank has moved for the whole time.
bool report_stuck_calls() {
  const std::lock_guard guard(watch_list().mutex);
  const auto now = std::chrono::steady_clock::now();
  const Count bytes = Meter::done_by_all;
  bool has_reported = false;
  for (Activity* activity : watch_list().activities) {
    if (!activity->thread || activity->is_reported) continue;
    if (std::exchange(activity->bytes_at_last_look, bytes) != bytes) activity->still_since = now;
    if (now - activity->still_since < settings().watchdog) continue;
    report_stuck(*activity);
    has_reported = activity->is_reported = true;
  }
  return has_reported;
}

[[noreturn]] void keep_watch() {
  const auto interval = std::clamp(settings().watchdog / 10, Duration(1), Duration(500));
  do {
    std::this_thread::sleep_for(interval);
  } while (!report_stuck_calls() || !settings().watchdog_abort);
  // Ranks that got stuck at about the same time have their say first.
  const auto last_words =
      std::chrono::steady_clock::now() + std::min(settings().watchdog, Duration(2000));
  while (std::chrono::steady_clock::now() < last_words) {
    std::this_thread::sleep_for(interval);
    report_stuck_calls();
  }
  say("ending the job, as SLUICE_WATCHDOG_ABORT asks.");
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  // MPI_Abort is not legal on this thread. Launchers end a job that has lost a rank.
  std::_Exit(EXIT_FAILURE);
}

// Spare arguments do no harm in any calling convention that the front works with.
int invoke(const CallRecord& record, void* entry) {
  const auto call = [entry](auto... words) {
    return reinterpret_cast<int (*)(decltype(words)...)>(entry)(words...);
  };
  return std::apply(call, record.words);
}

// Marks its thread as being in a call, until the call returns or an exception passes.
class Visit : Immovable {
 public:
  explicit Visit(const CallRecord& record) {
    const std::lock_guard guard(watch_list().mutex);
    activity = std::make_shared<Activity>(record);
    handles_ = requests_of(activity->posting.call);
    activity->requests.assign(handles_.begin(), handles_.end());
  }

  ~Visit() {
    const std::lock_guard guard(watch_list().mutex);
    activity->thread.reset();
    for (std::size_t i = 0; i < handles_.size(); ++i) {
      if (handles_[i] == MPI_REQUEST_NULL) watch_list().origins.erase(activity->requests[i]);
    }
    // What a Start leaves pending is the call that made the request.
    if (const auto origins = origins_of(*activity); origins.size() == 1) {
      activity->posting = origins[0]->posting;
    }
    activity.reset();
  }

  std::shared_ptr<Activity> activity;

 private:
  std::span<MPI_Request> handles_;
};

}  // namespace

int watch_call(const CallRecord& record, void* entry) {
  static std::once_flag started;
  std::call_once(started, [] {
    if (const auto thread = start_thread("sluice-watchdog", keep_watch)) {
      pthread_detach(*thread);
    } else {
      say(text("the watchdog is off, as its thread cannot start: ", std::strerror(errno),
               ". Raise the limit on processes (ulimit -u) or on memory (ulimit -v)."));
    }
  });
  // The MPI calls its own functions, and the program's call is the one to report.
  if (Meter::current()) return invoke(record, entry);

  const Visit visit(record);
  const Meter::Scope scope(visit.activity.get());
  Posting posting{RecordedCall(record)};
  posting.ask_mpi();
  {
    const std::lock_guard guard(watch_list().mutex);
    visit.activity->posting = posting;
  }
  const int result = invoke(record, entry);
  if (const auto request = posting.call.get<MPI_Request*>("request");
      request && result == MPI_SUCCESS) {
    const std::lock_guard guard(watch_list().mutex);
    watch_list().origins.insert_or_assign(**request, Origin{std::move(posting), visit.activity});
  }
  return result;
}

}  // namespace sluice
