#include "explain/threads.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "call_table.hpp"
#include "explain/handoff.hpp"
#include "log/python.hpp"

namespace sluice::explain_module {
namespace {

constinit Handoff interrupted_thread;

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

}  // namespace

std::string call_on(const Stack& stack, const ThreadRecord& calls) {
  std::string call;
  for (const Frame& frame : stack) {
    if (frame.owner < Frame::Owner::mpi) continue;
    if (calls.is_inside() && calls.number() < std::size(kCalls)) {
      return std::string(kCalls[calls.number()].name);
    }
    if (call.empty()) call = kUnnamedCall;
    // The Fortran bindings have such names too, but all in one case.
    const std::string name = frame.function.substr(frame.function.starts_with("P") ? 1 : 0);
    if (name.starts_with("MPI_") && name.size() > 5 && name[5] >= 'a') call = name;
    // Open MPI's MPI_Abort leaves no frame of its own.
    if (call == kUnnamedCall && name == "ompi_mpi_abort") call = "MPI_Abort";
  }
  return call;
}

Stack stack_of_thread(int thread_id) {
  static const int signal = claim_signal();
  prepare_unwinder();
  python::interpreter();
  Stack stack;
  if (signal != 0 && syscall(SYS_tgkill, getpid(), thread_id, signal) == 0) {
    interrupted_thread.take(std::chrono::seconds(5), [&stack](void* stopped) {
      stack = stack_of(*static_cast<StoppedThread*>(stopped));
    });
  }
  return stack;
}

__attribute__((no_sanitize("thread"))) std::unique_ptr<RankRecord> copy_of_record() {
  using Piece [[gnu::may_alias]] = std::uint64_t;
  auto copy = std::make_unique<RankRecord>();
  const auto* const from = reinterpret_cast<const volatile Piece*>(own_record);
  auto* const to = reinterpret_cast<Piece*>(copy.get());
  for (std::size_t i = 0; i < sizeof(RankRecord) / sizeof(Piece); ++i) to[i] = from[i];
  return copy;
}

}  // namespace sluice::explain_module
