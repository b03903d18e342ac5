#include "progress/pending.hpp"

#include <utility>

#include "mpi/failure.hpp"
#include "mpi/quirks.hpp"

namespace sluice {
namespace {

struct Watched {
  List<Pending> requests;      // In the order in which they came to be watched.
  Pending* stretch = nullptr;  // Where the next one starts.
};

Watched& watched() { return immortal<Watched>(); }

}  // namespace

void Pending::watch() {
  assert(Lock::is_held());
  if (is_active_ && !is_linked()) watched().requests.push_back(*this);
}

void Pending::hurry() {
  Watched& all = watched();
  if (all.stretch == this) all.stretch = all.requests.after(*this);
  unlink();
  watch();
}

void Pending::cancel() {
  if (trial_ != nullptr) {
    trial_->is_to_be_cancelled = true;
  } else if (is_active_) {
    real::Cancel(&request_);
  }
}

void Pending::abandon() {
  if (!is_active_) return;
  const Lock lock;
  cancel();
  if (trial_ != nullptr) {
    std::exchange(trial_, nullptr)->owner = nullptr;
  } else {
    real::Request_free(&request_);
  }
  finish({}, MPI_SUCCESS);
}

void Pending::finish(const MPI_Status& status, int error) {
  assert(Lock::is_held());
  Watched& all = watched();
  if (all.stretch == this) all.stretch = all.requests.after(*this);
  unlink();
  in_flight_.store(in_flight() - 1, std::memory_order_relaxed);
  is_active_ = false;
  status_ = status;
  error_ = error;
  completed_.raise();
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): add() fills what is used.
Sample::Sample() {
  constexpr int kAtEachEnd = 20;
  auto& [requests, stretch] = watched();
  Pending* next = requests.front();
  for (int i = 0; i < kAtEachEnd && next != nullptr; ++i, next = requests.after(*next)) add(*next);
  if (next == nullptr) return;
  Pending* const middle = next;
  next = requests.back();
  for (int i = 0; i < kAtEachEnd; ++i, next = requests.before(*next)) add(*next);
  stretch_ = size_;
  next = stretch != nullptr ? stretch : middle;
  for (int i = 2 * kAtEachEnd; i < kMost && next != nullptr; ++i, next = requests.after(*next)) {
    add(*next);
  }
  stretch = next;
}

void Sample::add(Pending& pending) {
  if (pending.trial_ != nullptr) return;
  trials_[size_] = {&pending, pending.group_, false, false, MPI_SUCCESS};
  pending.trial_ = &trials_[size_];
  requests_[size_++] = pending.request_;
}

void Sample::test() {
  assert(!Lock::is_held());
  for (int first = 0, last = 0; first < size_; first = last) {
    const void* const group = trials_[last++].group;
    if (group == nullptr) {
      test_alone(first);
      continue;
    }
    while (last < size_ && trials_[last].group == group) ++last;
    // Receives that complete as they are posted could keep the MPI from ever polling for the rest.
    // But a poll that finds nothing may give up the core, while there is work to do.
    constexpr unsigned kMostSkippedPolls = 16;
    static thread_local unsigned skipped_polls = 0;
    if (test_together(first, last) && quirk::kTestSkipsPolling &&
        ++skipped_polls % kMostSkippedPolls == 0) {
      test_together(first, last);
    }
  }
}

void Sample::test_if(bool (*is_complete)(MPI_Request)) {
  for (int i = 0; i < size_; ++i) {
    if (is_complete(requests_[i])) test_alone(i);
  }
}

void Sample::test_alone(int index) {
  Pending::Trial& trial = trials_[index];
  int complete = 0;
  trial.error = unswallowed(real::Test, &requests_[index], &complete, &statuses_[index]);
  trial.is_complete = complete != 0 || trial.error != MPI_SUCCESS;
}

// Returns whether some were complete, but not all.
bool Sample::test_together(int first, int last) {
  std::array<int, kMost> indices;
  std::array<MPI_Status, kMost> statuses;
  int completed = 0;
  const int result = unswallowed(real::Testsome, last - first, &requests_[first], &completed,
                                 indices.data(), statuses.data());
  for (int i = 0; i < completed; ++i) {
    const int index = first + indices[i];
    statuses_[index] = statuses[i];
    trials_[index].is_complete = true;
    trials_[index].error = result == MPI_SUCCESS ? result : statuses[i].MPI_ERROR;
  }
  return completed > 0 && completed < last - first;
}

void Sample::settle() {
  Pending* resume_at = nullptr;
  bool is_fruitful = false;
  for (int i = 0; i < size_; ++i) {
    const Pending::Trial& trial = trials_[i];
    if (!trial.is_complete && trial.is_to_be_cancelled) real::Cancel(&requests_[i]);
    if (trial.owner == nullptr) {
      if (!trial.is_complete) real::Request_free(&requests_[i]);
      continue;
    }
    trial.owner->trial_ = nullptr;
    if (i >= stretch_ && trial.is_complete) is_fruitful = true;
    if (i >= stretch_ && !trial.is_complete && resume_at == nullptr) resume_at = trial.owner;
    if (trial.is_complete) trial.owner->finish(statuses_[i], trial.error);
  }
  // Requests complete in order, so a stretch that bore fruit stays where it is.
  if (is_fruitful && resume_at != nullptr) watched().stretch = resume_at;
  size_ = 0;
}

}  // namespace sluice
