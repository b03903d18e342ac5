#include "explain/worker.hpp"

#include <unistd.h>

#include "base/thread.hpp"
#include "explain/handoff.hpp"
#include "log/python.hpp"

namespace sluice::explain_module::worker {
namespace {

constexpr std::chrono::seconds kPatience(5);

struct Task {
  void (*deal)(void*);
  void* parcel;
};

constinit Handoff tasks;
pthread_t worker_thread{};
std::atomic<pid_t> process = 0;

void run_task(void* task) {
  const auto [deal, parcel] = *static_cast<Task*>(task);
  deal(parcel);
}

void serve() {
  // A wrecked stack or heap can fault this thread too, which must not pre-empt the MPI's handler.
  sigset_t faults{};
  sigemptyset(&faults);
  sigaddset(&faults, SIGSEGV);
  pthread_sigmask(SIG_UNBLOCK, &faults, nullptr);
  while (!tasks.is_given_up()) tasks.take(std::chrono::hours(24), run_task);
}

}  // namespace

bool start() {
  python::interpreter();
  const auto thread = start_thread("sluice-explain", serve);
  if (!thread) return false;
  worker_thread = *thread;
  process = getpid();
  pthread_detach(*thread);
  return true;
}

void stop() {
  process = 0;
  tasks.give_up();
}

bool is_running() { return getpid() == process; }

void halt_if_own_thread() {
  if (!is_running() || pthread_equal(pthread_self(), worker_thread) == 0) return;
  tasks.give_up();
  while (true) pause();
}

bool hand_over(void (*deal)(void*), void* parcel) {
  Task task{deal, parcel};
  return tasks.offer(&task, kPatience);
}

}  // namespace sluice::explain_module::worker
