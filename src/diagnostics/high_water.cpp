#include "diagnostics/high_water.hpp"

#include <list>
#include <mutex>
#include <span>
#include <string_view>

#include "base/link.hpp"
#include "log/log.hpp"
#include "mpi/status.hpp"
#include "request/operation.hpp"

namespace sluice::high_water {

struct Unfinished : Message {
  bool is_one_sided = false;
  MPI_Request request = MPI_REQUEST_NULL;

  // The calls on requests that it may take off the fast path. A receive or a persistent request can
  // stay for the whole job.
  Count patience = kHuge;
};

namespace {

struct Records {
  std::mutex mutex;
  std::list<Unfinished> unfinished;
};

std::array<std::atomic<Count>, 2> marks{kFirstMark, kFirstMark};
std::atomic<Count> most_per_call = kHuge;
std::atomic<Count> succeeded = 0;
std::atomic<bool> has_unfinished = false;

std::atomic<Count>& mark_of(Track track) { return marks[static_cast<int>(track)]; }

// Under the mutex. A report lists the size of every call site, small ones too.
void set_fast_bound(Track track) {
  const Count mark = settings().explain_crashes ? mark_of(track).load() : kHuge;
  BasicSizes::set_fast_bound(track, is_tallying() ? 0 : std::min<Count>(threshold, mark));
}

// Under the mutex.
void drop(const Unfinished& message, Count bytes_moved) {
  succeeded = std::max(succeeded.load(), std::min<Count>(bytes_moved, most_per_call));
  if (message.request != MPI_REQUEST_NULL) stop_diverting(message.request);
  auto& all = immortal<Records>().unfinished;
  all.remove_if([&](const Unfinished& other) { return &other == &message; });
  has_unfinished = !all.empty();
}

void visit_each(auto visit) {
  auto& all = immortal<Records>().unfinished;
  for (auto next = all.begin(); next != all.end();) visit(*next++);
}

}  // namespace

void set_limit(Count limit) {
  const std::lock_guard guard(immortal<Records>().mutex);
  most_per_call = std::min<Count>(most_per_call, limit);
  set_fast_bound(Track::sent);
  set_fast_bound(Track::other);
}

Count limit() { return most_per_call; }

Count largest_success() { return succeeded; }

std::vector<Message> unfinished() {
  auto& [mutex, all] = immortal<Records>();
  const std::lock_guard guard(mutex);
  return {all.begin(), all.end()};
}

bool Attempt::is_of_note(Track track, Count weight) {
  return weight != kHuge && (weight >= mark_of(track) || is_tallying());
}

bool Attempt::raise_mark(Track track, Count weight) {
  if (weight < mark_of(track)) return false;
  const std::lock_guard guard(immortal<Records>().mutex);
  mark_of(track) = std::max(mark_of(track).load(), sum_or_huge(weight, weight / 8));
  set_fast_bound(track);
  return settings().explain_crashes;
}

void Attempt::note_size(Count bytes, const void* return_address) const {
  if (bytes > 0) tally_size(call_.name, bytes, return_address);
}

void Attempt::begin(Count bytes, bool is_room, bool is_one_sided) {
  if (is_room && call_.form == Form::blocking && call_.status == MPI_STATUS_IGNORE) {
    call_.status = &status_;
  }
  const Message message{sluice_thread_notes()->last_with_buffers, bytes, is_room,
                        std::chrono::steady_clock::now(), true};
  auto& [mutex, all] = immortal<Records>();
  const std::lock_guard guard(mutex);
  own_ = &all.emplace_back(Unfinished{message});
  own_->is_one_sided = is_one_sided;
  has_unfinished = true;
}

void Attempt::await(MPI_Request* handles, int length) {
  if (!has_unfinished) return;
  const std::span all(handles, length);
  const std::lock_guard guard(immortal<Records>().mutex);
  visit_each([&](Unfinished& message) {
    if (message.request == MPI_REQUEST_NULL) return;
    if (message.patience-- == 0) return drop(message, 0);
    const auto place = std::ranges::find(all, message.request);
    message.is_awaited = place != all.end();
    if (message.is_awaited) awaited_.emplace_back(*place, &*place);
  });
}

void Attempt::settle(int result) {
  constexpr Count kPatience = 10'000;
  if (!has_unfinished) return;
  const bool is_success = result == MPI_SUCCESS;
  const bool has_received =
      own_ != nullptr && own_->is_room && is_success && call_.form == Form::blocking;
  const Count received = has_received ? bytes_in(*call_.status) : 0;
  const std::string_view name = call_.name;
  const bool gives_up = !is_success || name == "MPI_Cancel" || name == "MPI_Request_free";
  const std::lock_guard guard(immortal<Records>().mutex);
  visit_each([&](Unfinished& message) {
    const Count moved = gives_up ? 0 : message.is_room ? received : message.bytes;
    if (&message == own_) {
      message.is_awaited = false;
      if (gives_up || (call_.form == Form::blocking && !message.is_one_sided)) {
        drop(message, moved);
      } else if (call_.form != Form::blocking) {
        divert(message.request = *call_.request);
        if (message.is_room || call_.is_persistent()) message.patience = kPatience;
      }
    } else if (message.request == MPI_REQUEST_NULL) {
      if (ends_epoch_ && message.is_one_sided && !message.is_awaited) drop(message, moved);
    } else if (std::ranges::any_of(awaited_, [&](const auto& awaited) {
                 return awaited.first == message.request &&
                        (*awaited.second == MPI_REQUEST_NULL || gives_up || name == "MPI_Wait" ||
                         name == "MPI_Waitall");
               })) {
      drop(message, moved);
    }
  });
}

}  // namespace sluice::high_water
