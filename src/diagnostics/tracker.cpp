#include "diagnostics/tracker.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <mutex>

#include "diagnostics/explaining.hpp"
#include "diagnostics/record_tables.hpp"
#include "request/operation.hpp"

namespace sluice::tracker {
namespace {

using Role = CallType::Role;

// Guards the record's tables, and is never held during a call.
constinit std::mutex tables_mutex;

// For the calls inside a call.
constinit ThreadRecord inner_calls = [] {
  ThreadRecord unread{};
  unread.takes_fast_path = 1;
  return unread;
}();

// The front's, where threads write until they have a place.
const ThreadRecord* unplaced_calls = nullptr;

// Gives a thread's place back when it ends. Not a thread_local, whose destructor is registered
// under the loader's lock.
pthread_key_t place_of_thread{};

void give_back(void* place) {
  auto* const thread = static_cast<ThreadRecord*>(place);
  sluice_thread = {&inner_calls, nullptr};
  const std::lock_guard guard(tables_mutex);
  auto& threads = own_record->threads;
  const bool is_in_record =
      std::ranges::any_of(threads, [=](auto& each) { return &each == thread; });
  is_in_record ? void(*thread = {}) : delete thread;
}

// A thread for which the record has no room gets a place that nobody reads. The first thread keeps
// its place, for calls from exit handlers.
ThreadRecord* new_thread_record() {
  static std::once_flag started;
  std::call_once(started, [] {
    unplaced_calls = sluice_thread.current;
    pthread_key_create(&place_of_thread, give_back);
    open_record();
    load_module_if_asked();
  });
  auto& threads = own_record->threads;
  const std::lock_guard guard(tables_mutex);
  ThreadRecord* thread = std::ranges::find(threads, 0, &ThreadRecord::thread_id);
  if (thread == threads.end()) thread = new ThreadRecord{};
  if (thread != threads.begin()) pthread_setspecific(place_of_thread, thread);
  thread->thread_id = static_cast<std::int32_t>(syscall(SYS_gettid));
  return thread;
}

bool sends(Role role) { return role == Role::send || role == Role::exchange; }
bool receives(Role role) { return role == Role::receive || role == Role::exchange; }

// Small messages pass uncounted, so a series has only the large ones unless all are followed.
void count_messages(Role role, const CallRecord& envelope, CallDetails& details) {
  const Count least = own_record->follows_all != 0 ? 0 : kFollowedSize;
  const ScopeRecord* const scope = find_scope(envelope.scope);
  if (scope == nullptr) return;
  if (sends(role) && details.weight >= least) {
    details.ordinal = extend_series(scope->key, true, envelope.peer, envelope.tag);
  }
  if (receives(role) && details.room >= least) {
    details.receive_ordinal = extend_series(
        scope->key, false, envelope.source == MPI_ANY_SOURCE ? SeriesRecord::kAny : envelope.source,
        envelope.source_tag == MPI_ANY_TAG ? SeriesRecord::kAny : envelope.source_tag);
  }
}

void raise_to(Count& largest, Count bytes) {
  largest = std::max(largest, std::min(bytes, own_record->limit));
}

// The MPI cuts up a broadcast or a reduction as it likes, so their success vouches for no message.
void note_success(int number, const CallRecord& envelope, const CallDetails& details) {
  const Role role = kCalls[number].role;
  const bool has_peer = envelope.peer != MPI_PROC_NULL;
  if (details.weight < kFollowedSize || details.has_device_memory != 0) return;
  if (role == Role::collective && !kCalls[number].name.starts_with("MPI_File")) {
    raise_to(own_record->largest_collective, details.weight);
    if (details.bytes < details.weight && details.weight < own_record->limit) {
      raise_to(own_record->largest_message, details.bytes);
    }
  } else if ((sends(role) && has_peer) || role == Role::window_sync) {
    raise_to(own_record->largest_message, details.weight);
  }
}

// The other classes name a mistake in the call, or a peer that has died.
bool is_failure_of_mpi(int result) {
  int kind = MPI_SUCCESS;
  if (result != MPI_SUCCESS) real::Error_class(result, &kind);
  return kind == MPI_ERR_OTHER || kind == MPI_ERR_INTERN || kind == MPI_ERR_UNKNOWN;
}

MPI_Request handle_of(const RequestRecord& request) {
  MPI_Request handle{};
  std::memcpy(&handle, &request.handle, sizeof handle);
  return handle;
}

// A report lists every call site, those of small calls too.
bool sees_all() { return own_record->follows_all != 0 || is_tallying(); }

}  // namespace

void set_limit(Count limit) {
  const std::lock_guard guard(tables_mutex);
  own_record->limit = std::min(own_record->limit, limit);
  if (sluice_thread.own != nullptr) sluice_thread.own->takes_fast_path = sees_all() ? 0 : 1;
  BasicSizes::set_fast_bound(sees_all() ? 0 : std::min<Count>(threshold, kFollowedSize));
}

void note_world() {
  const Shape world = Shape::of(MPI_COMM_WORLD);
  const std::lock_guard guard(tables_mutex);
  add_scope(bits_of(MPI_COMM_WORLD), RankRecord::kWorld, world.rank, world.size);
  add_scope(bits_of(MPI_COMM_SELF), mix(RankRecord::kWorld, ~Key{0} - world.rank), 0, 1);
  note_loaded_files();
}

__attribute__((no_sanitize("thread"))) bool other_thread_may_be_waiting() {
  if (unplaced_calls == nullptr) return false;
  const std::lock_guard guard(tables_mutex);
  bool is_full = true;
  for (const ThreadRecord& thread : own_record->threads) {
    const bool waits = thread.is_inside() && kCalls[thread.number()].waits;
    if (waits && &thread != sluice_thread.own) return true;
    is_full = is_full && thread.thread_id != 0;
  }
  // Threads with no place overwrite each other's calls.
  return is_full || unplaced_calls->state != 0;
}

ThreadRecord* TrackedCall::take_thread() {
  if (sluice_thread.current == &inner_calls) return nullptr;
  if (sluice_thread.own == nullptr) {
    sluice_thread.own = new_thread_record();
    sluice_thread.own->takes_fast_path = sees_all() ? 0 : 1;
  }
  sluice_thread.current = &inner_calls;
  return sluice_thread.own;
}

void TrackedCall::note_buffers(const Buffer& first, const Buffer& second) {
  watch_for_device_faults();
  thread_->buffers_call = number_;
  ThreadRecord::Buffer* noted = thread_->buffers.data();
  for (const auto& [name, address, bytes] : {first, second}) {
    set_text(noted->name, address != MPI_IN_PLACE ? name : "");
    noted->address = address_of(address);
    noted++->bytes = bytes != kHuge ? bytes : -1;
  }
}

void TrackedCall::look_for_device() {
  for (const ThreadRecord::Buffer& buffer : thread_->buffers) {
    if (buffer.name[0] != '\0' && gpu::is_device_address(buffer.address)) {
      arguments_.details.has_device_memory = 1;
    }
  }
}

void TrackedCall::begin() {
  const CallType& type = kCalls[number_];
  CallRecord& envelope = arguments_.envelope;
  CallDetails& details = arguments_.details;
  if (details.weight == kHuge) details.bytes = details.weight = 0;
  if (details.room == kHuge) details.room = 0;
  // A matched receive names no source, but the probe before it does.
  const bool is_matched = type.role == Role::receive && arguments_.is_always_followed;
  if (is_matched && kCalls[thread_->number()].role == Role::probe) {
    const Word return_address = envelope.return_address;
    envelope = thread_->envelope;
    envelope.return_address = return_address;
  }
  thread_->envelope = envelope;
  thread_->set_call(number_ | ThreadRecord::kInside);
  // A collective is counted only if every rank is sure to count it.
  const bool is_counted =
      type.role == Role::collective && (arguments_.is_always_followed || !type.has_fast_path);
  const bool is_large = std::max(details.weight, details.room) >= kFollowedSize;
  is_followed_ =
      is_large || own_record->follows_all != 0 || is_counted || type.role == Role::window_sync;
  if (is_followed_ || !arguments_.requests.empty()) {
    details.start = milliseconds_now();
    const std::lock_guard guard(tables_mutex);
    if (is_large || own_record->follows_all != 0) note_loaded_files();
    if (!call_.is_persistent()) count_messages(type.role, envelope, details);
    if (is_matched && envelope.scope == 0) own_record->has_lost_count = 1;
    await_requests();
    ScopeRecord* const scope = is_followed_ ? find_scope(envelope.scope) : nullptr;
    if (scope != nullptr && type.role == Role::collective &&
        (is_counted || arguments_.is_regular || own_record->follows_all != 0)) {
      details.ordinal = ++scope->collectives;
      scope->latest[details.ordinal % scope->latest.size()] = {
          static_cast<std::uint32_t>(number_), envelope.peer,
          arguments_.is_regular ? details.weight : 0};
    }
    const bool ends_epoch = type.role == Role::window_sync || type.name == "MPI_Win_fence";
    if (scope != nullptr && ends_epoch) {
      details.bytes = details.weight = std::exchange(scope->unflushed, 0);
      thread_->takes_fast_path = sees_all() ? 0 : 1;
    }
    thread_->details = details;
    thread_->set_call(number_ | ThreadRecord::kInside | ThreadRecord::kHasDetails);
  }
}

// They are not diverted during the call, so that the MPI can wait for them as it would bare.
void TrackedCall::await_requests() {
  const Role role = kCalls[number_].role;
  for (const MPI_Request& handle : arguments_.requests) {
    if (handle == MPI_REQUEST_NULL) continue;
    RequestRecord* const request =
        tracked_like(handle) != 0 ? find_request(bits_of(handle)) : nullptr;
    if (request == nullptr) {
      ++arguments_.details.unknown_requests;
      continue;
    }
    if (role == Role::start) {
      count_messages(kCalls[request->number].role, request->envelope, request->details);
      request->details.start = arguments_.details.start;
      request->is_active = 1;
    }
    request->awaited_by = thread_->thread_id;
    request->awaited_at = thread_->calls();
    // The MPI may give the same handle to another thread before this call has returned.
    request->handle = ~request->handle;
    stop_diverting(handle);
    awaited_.emplace_back(request, &handle);
  }
}

void TrackedCall::end() {
  const CallType& type = kCalls[number_];
  if (!awaited_.empty()) settle_requests();
  if (is_followed_) settle_call();
  if (arguments_.scope != Arguments::Scope::unchanged && result_ == MPI_SUCCESS) settle_scope();
  const bool has_found = arguments_.found != nullptr && result_ == MPI_SUCCESS &&
                         *arguments_.found != 0 &&
                         (!awaited_.empty() || arguments_.details.unknown_requests > 0);
  if (type.polls && !has_found) {
    thread_->set_call(thread_->state & ~ThreadRecord::kInside);
    ++thread_->polls;
  } else {
    thread_->leave_call();
  }
  sluice_thread.current = thread_;
}

void TrackedCall::settle_requests() {
  const Role role = kCalls[number_].role;
  const bool completes =
      (role == Role::wait_all || role == Role::wait_any) && result_ == MPI_SUCCESS;
  const bool completes_all = completes && role == Role::wait_all &&
                             (arguments_.found == nullptr || *arguments_.found != 0);
  const bool has_failed = is_failure_of_mpi(result_);
  const std::lock_guard guard(tables_mutex);
  for (const auto& [request, handle] : awaited_) {
    request->handle = ~request->handle;
    const bool is_gone = *handle == MPI_REQUEST_NULL;
    if (has_failed && request->details.weight >= kFollowedSize) own_record->failure = *request;
    if (request->is_active != 0 && (completes_all || (completes && is_gone))) {
      note_success(static_cast<int>(request->number), request->envelope, request->details);
    }
    // A cancelled one may have left its series.
    if (kCalls[number_].name == "MPI_Cancel") own_record->has_lost_count = 1;
    if (completes_all && request->is_persistent != 0) request->is_active = 0;
    is_gone ? void(request->number = 0) : divert(handle_of(*request));
  }
}

void TrackedCall::settle_call() {
  const Role role = kCalls[number_].role;
  const RequestRecord call{0,
                           static_cast<std::uint32_t>(number_),
                           static_cast<std::uint8_t>(!call_.is_persistent()),
                           static_cast<std::uint8_t>(call_.is_persistent()),
                           0,
                           0,
                           arguments_.envelope,
                           arguments_.details};
  const bool has_failed = call.details.weight >= kFollowedSize && is_failure_of_mpi(result_);
  const std::lock_guard guard(tables_mutex);
  if (has_failed) own_record->failure = call;
  if (result_ != MPI_SUCCESS) return;
  if (role == Role::one_sided) {
    ScopeRecord* const window = find_scope(call.envelope.scope);
    if (window == nullptr || call.envelope.peer == MPI_PROC_NULL) return;
    window->unflushed = std::max(window->unflushed, call.details.weight);
    thread_->takes_fast_path = 0;  // So that the flush is seen.
  } else if (call_.request == nullptr) {
    note_success(number_, call.envelope, call.details);
  } else if (add_request(call, bits_of(*call_.request))) {
    divert(*call_.request);
  }
}

void TrackedCall::settle_scope() {
  using Scope = Arguments::Scope;
  const Scope change = arguments_.scope;
  const bool makes = change == Scope::copied || change == Scope::divided;
  std::unique_lock guard(tables_mutex);
  ScopeRecord* const scope = find_scope(arguments_.envelope.scope);
  if (scope == nullptr) return;
  if (change == Scope::freed) scope->key = 0;
  if (change == Scope::locked) scope->locked = arguments_.envelope.peer + 1;
  if (change == Scope::unlocked) scope->locked = 0;
  if (change == Scope::named && arguments_.made != nullptr) {
    set_text(scope->name, static_cast<const char*>(arguments_.made));
  }
  if (!makes || kCalls[number_].role != Role::collective) return;
  const Key key = mix(scope->key, ++scope->children);
  // Only the blocking form is sure to have set its handle.
  if (call_.form != Form::blocking || arguments_.made == nullptr) return;
  std::uint32_t handle = 0;
  std::memcpy(&handle, arguments_.made, sizeof handle);
  if (change == Scope::copied) return add_scope(handle, key, scope->rank, scope->size);
  guard.unlock();
  const auto place = place_in(*static_cast<const MPI_Comm*>(arguments_.made));
  guard.lock();
  if (place) add_scope(handle, mix(key, place->leader), place->rank, place->size);
}

}  // namespace sluice::tracker
