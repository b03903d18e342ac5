#include "diagnostics/sighting.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <mutex>
#include <thread>

#include "base/files.hpp"
#include "base/link.hpp"
#include "base/text.hpp"
#include "diagnostics/handoff.hpp"
#include "diagnostics/high_water.hpp"
#include "diagnostics/postings.hpp"
#include "log/python.hpp"

namespace sluice {
namespace {

struct MainThread {
  pthread_t handle{};
  long number = 0;
  ThreadNotes* notes = nullptr;
};

constinit MainThread main_thread;
constinit Handoff interrupted_thread;
std::mutex one_at_a_time;

void offer_context(int /*signal*/, siginfo_t* /*info*/, void* context) {
  const int saved_errno = errno;
  StoppedThread thread{static_cast<ucontext_t*>(context), true, python::thread_state()};
  interrupted_thread.offer(&thread, std::chrono::seconds(10));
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

// Zero if the thread has ended.
char state_of_main_thread() {
  const std::string facts =
      read_file(text("/proc/self/task/", main_thread.number, "/stat")).value_or("");
  const std::size_t name_end = facts.rfind(") ");
  return name_end != std::string::npos ? facts[name_end + 2] : '\0';
}

// The thread's notes, of calls that it makes in the next moment. It may write them meanwhile, and
// nothing but a description depends on the outcome.
__attribute__((no_sanitize("thread"))) ThreadNotes fresh_notes() {
  constexpr std::chrono::milliseconds kMoment(300);
  ThreadNotes& notes = *main_thread.notes;
  const std::array records{&notes.last_with_buffers, &notes.last_without_buffers};
  const std::array numbers{std::exchange(records[0]->number, 0),
                           std::exchange(records[1]->number, 0)};
  std::this_thread::sleep_for(kMoment);
  const ThreadNotes fresh = notes;
  for (const std::size_t i : {0, 1}) {
    if (records[i]->number == 0) records[i]->number = numbers[i];
  }
  return fresh;
}

void add_postings(std::vector<hang::Posting>& postings, const RecordedCall& call, Count bytes) {
  const bool is_world = call.get<MPI_Comm>("comm") == MPI_COMM_WORLD;
  for (auto& posting : postings_of(call, is_world ? Membership::of_world() : Membership{}, bytes)) {
    posting.description = call.spelt_as_noted();
    postings.push_back(std::move(posting));
  }
}

}  // namespace

void note_main_thread() {
  main_thread = {pthread_self(), syscall(SYS_gettid), sluice_thread_notes()};
}

Stack stack_of_thread(pthread_t thread) {
  static const int signal = claim_signal();
  const std::lock_guard guard(one_at_a_time);
  prepare_unwinder();
  python::interpreter();
  Stack stack;
  if (signal != 0 && pthread_kill(thread, signal) == 0) {
    interrupted_thread.take(std::chrono::seconds(5), [&stack](void* stopped) {
      stack = stack_of(*static_cast<StoppedThread*>(stopped));
    });
  }
  return stack;
}

Stack stack_of_main_thread() {
  prepare_unwinder();
  return state_of_main_thread() == 'R' ? stack_of_thread(main_thread.handle) : Stack{};
}

void add_sighting(hang::Standing& standing) {
  if (state_of_main_thread() == '\0') return;
  const ThreadNotes fresh = fresh_notes();
  const ThreadNotes notes = *main_thread.notes;
  const std::vector<high_water::Message> unfinished = high_water::unfinished();
  const bool is_busy = fresh.last_with_buffers.number != 0;
  standing.is_polling = is_busy || fresh.last_without_buffers.number != 0;
  const bool is_in_call = notes.call_in_engine != nullptr || standing.is_polling;
  const Stack stack = is_in_call ? stack_of_thread(main_thread.handle) : stack_of_main_thread();
  standing.callers = callers_on(stack);
  standing.call = !standing.is_polling
                      ? call_on(stack, notes)
                      : RecordedCall(is_busy ? fresh.last_with_buffers : fresh.last_without_buffers)
                            .name()
                            .data();
  if (is_busy || (standing.is_polling && !is_poll(standing.call))) return;

  const auto own = noted_call(notes, standing.call);
  if (own && (own->has("comm") || own->has_buffers())) {
    add_postings(standing.awaited, *own, own->bytes());
  }
  for (const high_water::Message& message : unfinished) {
    const RecordedCall call(message.call);
    if (call.name() == standing.call) {
      for (hang::Posting& posting : standing.awaited) posting.bytes = message.bytes;
    } else {
      add_postings(message.is_awaited ? standing.awaited : standing.posted, call, message.bytes);
    }
  }
  standing.awaits_all =
      awaits_all(standing.call) || (!standing.call.empty() && standing.awaited.empty());
}

}  // namespace sluice
