#include "progress/scheduler.hpp"

#include <array>
#include <optional>
#include <utility>

#include "mpi/raise.hpp"
#include "progress/async.hpp"

namespace sluice {
namespace {

struct Spawned {
  std::array<List<Task::promise_type>, 2> running;  // By lifetime.
  List<Task::promise_type> ended;
};

Spawned& spawned() { return immortal<Spawned>(); }

void stop_job_if_failed(const Task& task) {
  try {
    task.rethrow_error();
  } catch (const Failure& failure) {
    stop_job(text("a message whose call has already returned is lost: ", failure.explanation));
  } catch (const std::bad_alloc&) {
    stop_job(out_of_memory().explanation);
  }
}

Task take_back(Task::promise_type& promise) { return Task(Task::Handle::from_promise(promise)); }

void update_busy() {
  const bool has_tasks = !spawned().running[0].empty() || !spawned().running[1].empty();
  if (has_tasks == is_busy.load(std::memory_order_relaxed)) return;
  is_busy = has_tasks;
  update_async_progress();
}

bool resume_tasks() {
  Polled::poll_all();
  if (!Suspension::resume_ready()) return false;
  while (auto* const ended = spawned().ended.front()) stop_job_if_failed(take_back(*ended));
  update_busy();
  return true;
}

class InRound : Immovable {
 public:
  explicit InRound(const Caller& caller) : outer_(std::exchange(round_caller, &caller)) {}
  ~InRound() { round_caller = outer_; }

 private:
  const Caller* outer_;
};

// The program's error handler may throw from inside the test.
void test_sample(std::optional<Lock>& lock, Caller caller) {
  struct Settled : Sample {
    explicit Settled(std::optional<Lock>& its_lock) : lock(its_lock) {}
    ~Settled() {
      if (!lock) lock.emplace();
      settle();
    }
    std::optional<Lock>& lock;
  } sample(lock);
  if (caller == Caller::mpich_hook) return sample.test_if(is_complete_in_hook);
  lock.reset();
  sample.test();
}

}  // namespace

void spawn(Task task, Lifetime lifetime) {
  assert(Lock::is_held());
  if (task.done()) return stop_job_if_failed(task);
  Task::promise_type& promise = task.release().promise();
  promise.parent = std::noop_coroutine();
  promise.when_ended = &spawned().ended;
  spawned().running[static_cast<int>(lifetime)].push_back(promise);
  update_busy();
}

void abandon_tasks(Lifetime lifetime) {
  const List<Task::promise_type>& running = spawned().running[static_cast<int>(lifetime)];
  while (auto* const task = running.front()) const Task destroyed = take_back(*task);
  update_busy();
}

bool run_round(Caller caller) {
  if (caller == Caller::program) program_made_progress.store(true, std::memory_order_relaxed);
  // The MPI calls its hook from a round's own tests too.
  if (Lock::is_wanted() || (caller != Caller::program && round_caller != nullptr)) return false;
  const InRound in_round(caller);
  std::optional<Lock> lock(std::in_place);
  test_sample(lock, caller);
  const bool advanced = resume_tasks();
  UnlockedWork* const work = UnlockedWork::take();
  if (work == nullptr) return advanced;
  lock.reset();
  work->run();
  lock.emplace();
  work->make_ready();
  return resume_tasks();
}

bool progress(Caller caller) {
  constexpr int kMostRounds = 256;
  int rounds = 0;
  while (rounds < kMostRounds && run_round(caller)) ++rounds;
  return rounds > 0;
}

int wait_with_progress(MPI_Request* request, MPI_Status* status) {
  int complete = 0;
  int result = MPI_SUCCESS;
  while ((result = real::Test(request, &complete, status)) == MPI_SUCCESS && complete == 0) {
    poll_now_and_then();
  }
  return result;
}

}  // namespace sluice
