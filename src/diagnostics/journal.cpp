#include "diagnostics/journal.hpp"

#include <algorithm>
#include <ctime>
#include <list>
#include <mutex>
#include <span>
#include <tuple>
#include <unordered_map>

#include "base/text.hpp"
#include "comm/communicator.hpp"
#include "diagnostics/postings.hpp"
#include "diagnostics/sighting.hpp"
#include "log/meter.hpp"
#include "settings/settings.hpp"

namespace sluice::journal {
namespace {

using Clock = std::chrono::steady_clock;
using hang::Posting;

// So that one rank's account stays small, whatever the program does.
constexpr std::size_t kMostPostings = 128;
constexpr std::size_t kMostSeriesTold = 512;
constexpr std::size_t kMostSeriesKept = 1 << 16;

// A call as it was made. Its meter counts the bytes of the split work that it leaves.
struct Entry : Meter {
  explicit Entry(const CallRecord& record) : call(record) {}

  RecordedCall call;
  std::string remark;
  std::vector<Posting> postings;
};

// A thread's stay in one call, or in a run of calls that poll in vain.
struct Stay {
  pthread_t thread = pthread_self();
  std::shared_ptr<Entry> entry;
  std::vector<MPI_Request> requests;
  Clock::time_point start = Clock::now();
  std::optional<Clock::time_point> last_poll;
  bool is_inside = true;
  bool is_reported = false;
};

struct Series {
  Count postings = 0;
  Count last_use = 0;
};

struct Journal {
  std::mutex mutex;
  std::list<Stay> stays;
  std::unordered_map<MPI_Request, std::pair<std::shared_ptr<Entry>, bool>> requests;  // If active.
  std::unordered_map<Key, Series> series;
  Count uses = 0;
  Clock::time_point last_return = Clock::now();
  Clock::time_point last_movement = Clock::now();
  Count bytes_moved = 0;
};

Journal& journal() { return immortal<Journal>(); }

std::chrono::nanoseconds processor_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// Under the mutex. A probe looks for the next of its series, and leaves it.
void count(std::vector<Posting>& postings, bool is_probe) {
  Journal& all = journal();
  if (all.series.size() > kMostSeriesKept) all.series.clear();
  for (Posting& posting : postings) {
    const bool has_wildcard = posting.peer == Posting::kAny || posting.tag == Posting::kAny;
    if (posting.kind == Posting::Kind::other || has_wildcard) continue;
    Series& series = all.series[posting.series()];
    posting.ordinal = series.postings + 1;
    series = {is_probe ? series.postings : posting.ordinal, ++all.uses};
  }
}

// Translating all ranks for each call would be slow, and a handle may be used again.
const Membership& membership_of(MPI_Comm comm) {
  constexpr std::size_t kMostKept = 64;
  thread_local std::map<std::pair<MPI_Comm, Key>, Membership> known;
  const auto communicator = recall(comm);
  if (known.size() == kMostKept) known.clear();
  const auto [entry, is_new] = known.try_emplace({comm, communicator ? communicator->key : 0});
  if (is_new && communicator) entry->second = Membership::of(comm);
  return entry->second;
}

std::shared_ptr<Entry> entry_for(const CallRecord& record) {
  auto entry = std::make_shared<Entry>(record);
  const RecordedCall& call = entry->call;
  if (!call.has("comm") && !call.has("win") && !call.has("file")) return entry;
  Count bytes = call.bytes();
  // Where a call has two types, one may be garbage on this rank.
  if (call.has("count") && call.has("type")) {
    bytes = bytes_of(*call.get<Count>("count"), *call.get<MPI_Datatype>("type"));
  }
  const Membership& comm = membership_of(call.get<MPI_Comm>("comm").value_or(MPI_COMM_NULL));
  entry->remark = comm.remark;
  entry->postings = postings_of(call, comm, bytes != kHuge ? bytes : 0);
  return entry;
}

std::span<MPI_Request> requests_of(const RecordedCall& call) {
  const auto names_call = [&call](const char* prefix) { return call.name().starts_with(prefix); };
  constexpr std::array kPrefixes{"MPI_Wait", "MPI_Test", "MPI_Start", "MPI_Request_free"};
  if (std::ranges::none_of(kPrefixes, names_call)) return {};
  MPI_Request* const first = *call.get<MPI_Request*>(call.has("handles") ? "handles" : "handle");
  const int length = call.get<int>("length").value_or(1);
  return {first, first != nullptr && length > 0 ? static_cast<std::size_t>(length) : 0};
}

bool makes_persistent_request(const RecordedCall& call) {
  return call.name().find("_init") != std::string_view::npos;
}

// Keeps a thread's stay in the journal between its polls.
class Visitor : Immovable {
 public:
  ~Visitor() {
    const std::lock_guard guard(journal().mutex);
    leave();
  }

  void enter(const std::shared_ptr<Entry>& entry) {
    // One that computes between its polls is helping the MPI along, and not waiting.
    constexpr std::chrono::milliseconds kLongestPause(1);
    const RecordedCall& call = entry->call;
    const bool goes_on =
        stay_ && is_poll(call.name()) && processor_time() - last_poll_ < kLongestPause;
    const std::span<MPI_Request> handles = requests_of(call);
    const std::lock_guard guard(journal().mutex);
    if (!goes_on) {
      leave();
      stay_ = journal().stays.emplace(journal().stays.end());
    }
    Stay& stay = **stay_;
    stay.is_inside = true;
    // A loop may also poll requests that are long complete.
    is_idle_ = !handles.empty() && std::ranges::all_of(handles, [](MPI_Request handle) {
      return handle == MPI_REQUEST_NULL;
    });
    if (is_idle_ && goes_on) return;
    stay.entry = entry;
    stay.requests.assign(handles.begin(), handles.end());
    if (!makes_persistent_request(call)) count(entry->postings, call.name().ends_with("robe"));
    if (!call.name().starts_with("MPI_Start")) return;
    for (MPI_Request handle : handles) {
      const auto known = journal().requests.find(handle);
      if (known == journal().requests.end()) continue;
      count(known->second.first->postings, false);
      known->second.second = true;
    }
  }

  void finish(const std::shared_ptr<Entry>& entry, int result) {
    const RecordedCall& call = entry->call;
    const bool is_in_vain =
        result == MPI_SUCCESS && is_poll(call.name()) &&
        (is_idle_ || **call.get<int*>(call.has("flag") ? "flag" : "completed") == 0);
    if (is_in_vain) last_poll_ = processor_time();
    const std::lock_guard guard(journal().mutex);
    if (is_in_vain) {
      (*stay_)->last_poll = Clock::now();
      (*stay_)->is_inside = false;
      return;
    }
    forget_completed(call);
    const auto request = call.get<MPI_Request*>("request");
    if (request && result == MPI_SUCCESS) {
      journal().requests[**request] = {entry, !makes_persistent_request(call)};
    }
    leave();
  }

 private:
  void forget_completed(const RecordedCall& call) {
    const std::span<MPI_Request> handles = requests_of(call);
    const bool completes_all = call.name().ends_with("all") || !call.has("handles");
    for (std::size_t i = 0; i < handles.size() && !is_idle_; ++i) {
      const auto known = journal().requests.find((*stay_)->requests[i]);
      if (known == journal().requests.end() || call.name().starts_with("MPI_Start")) continue;
      if (completes_all) known->second.second = false;
      if (handles[i] == MPI_REQUEST_NULL) journal().requests.erase(known);
    }
  }

  void leave() {
    if (stay_) journal().stays.erase(*std::exchange(stay_, std::nullopt));
    journal().last_return = Clock::now();
  }

  std::optional<std::list<Stay>::iterator> stay_;
  std::chrono::nanoseconds last_poll_{};
  bool is_idle_ = false;
};

// Spare arguments do no harm in any calling convention that the front works with.
int invoke(const CallRecord& record, void* entry) {
  const auto call = [entry](auto... words) {
    return reinterpret_cast<int (*)(decltype(words)...)>(entry)(words...);
  };
  return std::apply(call, record.words);
}

// Under the mutex. Null if no thread is in a call, or has polled of late.
Stay* longest_stay() {
  const auto lately = Clock::now() - std::max<Clock::duration>(settings().watchdog / 2,
                                                               std::chrono::milliseconds(200));
  auto& stays = journal().stays;
  const auto found = std::ranges::find_if(
      stays, [&](const Stay& stay) { return stay.is_inside || stay.last_poll > lately; });
  return found != stays.end() ? &*found : nullptr;
}

void tell(std::vector<Posting>& postings, const Entry& entry) {
  const Count due = entry.due;
  for (Posting posting : entry.postings) {
    if (postings.size() == kMostPostings) return;
    posting.description =
        text(entry.call.spelt(), entry.remark,
             due > 0 ? text(": ", entry.done.load(), " of ", due, " bytes done") : "");
    postings.push_back(std::move(posting));
  }
}

std::map<Key, Count> latest_series() {
  std::vector<std::pair<Key, Series>> all(journal().series.begin(), journal().series.end());
  std::ranges::sort(all, std::greater{}, [](const auto& entry) { return entry.second.last_use; });
  all.resize(std::min(all.size(), kMostSeriesTold));
  std::map<Key, Count> counted;
  for (const auto& [key, series] : all) counted[key] = series.postings;
  return counted;
}

}  // namespace

int record(const CallRecord& call, void* entry) {
  // The MPI calls its own functions, and the program's call is the one to report.
  if (Meter::current()) return invoke(call, entry);
  const std::shared_ptr<Entry> own = entry_for(call);
  const Meter::Scope scope(own.get());
  thread_local Visitor visitor;
  visitor.enter(own);
  int result = MPI_ERR_OTHER;
  // An error handler may throw.
  const auto finish = [&](Visitor* inside) { inside->finish(own, result); };
  const std::unique_ptr<Visitor, decltype(finish)> visit(&visitor, finish);
  return result = invoke(call, entry);
}

Stillness look() {
  Journal& all = journal();
  const std::lock_guard guard(all.mutex);
  const auto now = Clock::now();
  const Count moved = Meter::done_by_all;
  if (std::exchange(all.bytes_moved, moved) != moved) all.last_movement = now;
  const Stay* const stay = longest_stay();
  const auto since = [&](Clock::time_point time) {
    return now - std::max(time, all.last_movement);
  };
  if (stay == nullptr) return {since(all.last_return)};
  return {since(std::min(all.last_return, stay->start)), since(stay->start), !stay->is_reported};
}

void describe(hang::Standing& standing) {
  std::unique_lock guard(journal().mutex);
  const Stay* const stay = longest_stay();
  standing.counted = latest_series();
  auto others = journal().requests;
  if (stay != nullptr) {
    standing.call = stay->entry->call.name();
    standing.is_polling = stay->last_poll.has_value();
    tell(standing.awaited, *stay->entry);
    for (MPI_Request request : stay->requests) {
      const auto known = others.extract(request);
      if (known && known.mapped().second) tell(standing.awaited, *known.mapped().first);
    }
    standing.awaits_all = awaits_all(standing.call) && standing.awaited.size() > 1;
  }
  for (const auto& [request, known] : others) {
    if (known.second) tell(standing.posted, *known.first);
  }
  // The mutex keeps the thread from ending, and stops one that polls inside its call.
  standing.callers =
      callers_on(stay != nullptr ? stack_of_thread(stay->thread) : stack_of_main_thread());
}

void mark_as_reported() {
  const std::lock_guard guard(journal().mutex);
  if (Stay* const stay = longest_stay()) stay->is_reported = true;
}

}  // namespace sluice::journal
