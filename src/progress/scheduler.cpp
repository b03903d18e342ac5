#include "progress/scheduler.hpp"

#include <algorithm>
#include <mutex>
#include <vector>

#include "mpi/quirks.hpp"
#include "mpi/raise.hpp"
#include "progress/async.hpp"

namespace sluice {
namespace {

struct Scheduler {
  std::recursive_mutex mutex;
  int depth = 0;
  std::atomic<int> threads_wanting_lock = 0;
  Caller caller = Caller::program;

  std::list<Task> spawned;
  std::list<Waiter*> waiters;

  // Parallel, so that the requests can go to Testsome as they are.
  std::vector<MPI_Request> requests;
  std::vector<Pending*> owners;
};

Scheduler& scheduler() { return immortal<Scheduler>(); }

bool has_ended(const Task& task) {
  if (!task.done()) return false;
  try {
    task.rethrow_error();
  } catch (const Failure& failure) {
    stop_job(text("a message whose call has already returned is lost: ", failure.explanation));
  } catch (const std::bad_alloc&) {
    stop_job(out_of_memory().explanation);
  }
  return true;
}

bool resume_ready_tasks() {
  std::list<Waiter*>& waiters = scheduler().waiters;
  bool advanced = false;
  for (std::size_t left = waiters.size(); left > 0 && !waiters.empty(); --left) {
    if (Waiter* const waiter = waiters.front(); waiter->await_ready()) {
      waiter->resume();
      advanced = true;
    } else {
      waiters.splice(waiters.end(), waiters, waiters.begin());
    }
  }
  return advanced;
}

}  // namespace

Lock::Lock() {
  Scheduler& self = scheduler();
  if (!self.mutex.try_lock()) {
    ++self.threads_wanting_lock;
    if (quirk::kCallsBackWithItsLock) {
      while (!self.mutex.try_lock()) yield_mpi_lock();
    } else {
      self.mutex.lock();
    }
    --self.threads_wanting_lock;
  }
  ++self.depth;
}

Lock::~Lock() {
  --scheduler().depth;
  scheduler().mutex.unlock();
}

void spawn(Task task) {
  if (has_ended(task)) return;
  scheduler().spawned.push_back(std::move(task));
  if (!is_busy.exchange(true)) wake_async_progress();
}

void abandon_tasks() {
  scheduler().spawned.clear();
  is_busy = false;
}

bool progress(Caller caller) {
  Scheduler& self = scheduler();
  if (caller == Caller::program) program_made_progress.store(true, std::memory_order_relaxed);
  // Pollers give way, or they would starve a thread that has work to add.
  std::unique_lock attempt(self.mutex, std::defer_lock);
  if (self.threads_wanting_lock.load(std::memory_order_relaxed) > 0 || !attempt.try_lock()) {
    if (caller == Caller::program && quirk::kCallsBackWithItsLock) yield_mpi_lock();
    return false;
  }
  if (self.depth > 0) return false;

  const Lock lock;
  self.caller = caller;
  // Open MPI does not poll in a test that finds something complete. Receives that complete as they
  // are posted would then keep this rank from ever learning that its sends have.
  if (Pending::test_all() && quirk::kTestSkipsPolling) Pending::test_all();
  const bool advanced = resume_ready_tasks();
  if (advanced) {
    self.spawned.remove_if(has_ended);
    is_busy = !self.spawned.empty();
  }
  self.caller = Caller::program;
  return advanced;
}

void Waiter::await_suspend(std::coroutine_handle<> task) {
  task_ = task;
  meter_ = Meter::current();
  place_ = scheduler().waiters.insert(scheduler().waiters.end(), this);
}

void Waiter::resume() {
  leave();
  const auto meter = std::move(meter_);
  const Meter::Scope scope(meter.get());
  task_.resume();
}

void Waiter::leave() {
  if (place_) scheduler().waiters.erase(*place_);
  place_.reset();
}

void Pending::abandon() {
  if (done()) return;
  cancel();
  real::Request_free(&scheduler().requests[*index_]);
  settle({}, MPI_SUCCESS);
}

bool Pending::test() {
  if (done()) return true;
  MPI_Request request = scheduler().requests[*index_];
  if (scheduler().caller == Caller::mpich_hook && !is_complete_in_hook(request)) return false;
  int complete = 0;
  MPI_Status status{};
  const int result = real::Test(&request, &complete, &status);
  if (complete != 0 || result != MPI_SUCCESS) settle(status, result);
  return done();
}

Task Pending::completion() const {
  co_await Until([this] { return done(); });
  check(error_);
}

void Pending::cancel() {
  if (!done()) real::Cancel(&scheduler().requests[*index_]);
}

bool Pending::test_all() {
  // Copies, because the MPI may call back into Sluice and add requests meanwhile.
  struct Round {
    std::vector<MPI_Request> requests;
    std::vector<Pending*> owners;
    std::vector<int> indices;
    std::vector<MPI_Status> statuses;
  };
  auto& [requests, owners, indices, statuses] = immortal<Round>();
  owners = scheduler().owners;
  if (owners.empty() || scheduler().caller == Caller::mpich_hook) {
    for (Pending* owner : owners) owner->test();
    return in_flight() < owners.size();
  }
  requests = scheduler().requests;
  indices.resize(requests.size());
  statuses.resize(requests.size());
  int completed = 0;
  const int result = real::Testsome(narrow(std::ssize(requests)), requests.data(), &completed,
                                    indices.data(), statuses.data());
  for (int i = 0; i < completed; ++i) {
    owners[indices[i]]->settle(statuses[i], result == MPI_SUCCESS ? result : statuses[i].MPI_ERROR);
  }
  return completed > 0;
}

void Pending::watch(MPI_Request request) {
  index_ = in_flight_++;
  scheduler().requests.push_back(request);
  scheduler().owners.push_back(this);
}

void Pending::settle(const MPI_Status& status, int error) {
  Scheduler& self = scheduler();
  self.requests[*index_] = self.requests.back();
  self.owners[*index_] = self.owners.back();
  self.owners.back()->index_ = index_;
  self.requests.pop_back();
  self.owners.pop_back();
  --in_flight_;
  index_.reset();
  status_ = status;
  error_ = error;
}

}  // namespace sluice
