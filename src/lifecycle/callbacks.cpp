#include "lifecycle/callbacks.hpp"

#include <dlfcn.h>

#include <mutex>
#include <string_view>

#include "base/trampolines.hpp"
#include "diagnostics/tracker.hpp"
#include "lifecycle/deferral.hpp"
#include "mpi/failure.hpp"
#include "mpi/quirks.hpp"
#include "p2p/truncation.hpp"

namespace sluice::lifecycle {
namespace {

bool level_is_raised() { return async_progress_needs_thread() && !program_is_threaded(); }

// MPICH's bindings for C++ and Fortran change how a callback is called, once they have made it.
bool is_called_from(const CallInfo& call, std::string_view binding) {
  Dl_info found{};
  if (dladdr(call.caller, &found) == 0 || found.dli_fname == nullptr) return false;
  const std::string_view path = found.dli_fname;
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.starts_with("libmpi") && name.find(binding) != std::string_view::npos;
}

// If all trampolines are taken, the function stays as it is.
template <auto Wrapper, class Function>
void wrap(Function*& function) {
  if (auto* const entry = function != nullptr ? Trampolines<Wrapper>::to(function) : nullptr) {
    function = reinterpret_cast<Function*>(reinterpret_cast<void (*)()>(entry));
  }
}

// A call of the program's may be running one op while the helper thread comes to another.
template <class... Arguments>
void run_op_alone(void (*op)(Arguments...), Arguments... arguments) {
  const std::lock_guard guard(immortal<std::recursive_mutex>());
  op(arguments...);
}

void handle_error(int error, auto handler) {
  p2p::noting_truncation(error);
  defer([=](int& result) {
    int code = error;
    handler(code);
    if (result == error) result = code;
    swallowed_error = error;
  });
}

// MPICH passes one further argument, a null pointer.
template <class Handle>
void run_handler(void (*handler)(Handle*, int*, ...), Handle* handle, int* error) {
  handle_error(*error, [handler, copy = *handle](int& code) {
    Handle given = copy;
    handler(&given, &code, nullptr);
  });
}

void run_handler_with_state(void (*handler)(MPI_Comm, int, void*), MPI_Comm comm, int error,
                            void* state) {
  handle_error(error, [=](int& code) { handler(comm, code, state); });
}

template <auto Wrapper>
int create_handler(auto& call) {
  note_program_callback();
  if (level_is_raised()) start_deferring();
  if (quirk::kHandlersSwallowErrors) errors_may_be_swallowed = true;
  if ((level_is_raised() || quirk::kHandlersSwallowErrors) && !is_called_from(call, "cxx")) {
    wrap<Wrapper>(call.function);
  }
  return call.forward();
}

// MPICH reports the failure of such a callback in this class, to the world's handler.
template <class... Arguments>
int run_later(int (*callback)(Arguments...), Arguments... arguments) {
  defer([=](int& result) {
    if (callback(arguments...) == MPI_SUCCESS || result != MPI_SUCCESS) return;
    real::Comm_call_errhandler(MPI_COMM_WORLD, result = MPI_ERR_OTHER);
  });
  return MPI_SUCCESS;
}

}  // namespace

// The gate would not see a thread that has blocked already, and that thread's messages would stand
// still. It could run the callback at any time itself, so such a program needs no gate.
void note_program_callback() {
  static std::once_flag decided;
  if (!async_progress_needs_thread()) return;
  std::call_once(decided, [] {
    if (!program_is_threaded() || !tracker::other_thread_may_be_waiting()) gate_helper_thread();
  });
}

int create_op(Call<args::OpCreate> call) {
  if (level_is_raised()) wrap<run_op_alone<void*, void*, int*, MPI_Datatype*>>(call.function);
  return call.forward();
}

int create_op(Call<args::OpCreateWithState> call) {
  if (level_is_raised()) {
    wrap<run_op_alone<void*, void*, MPI_Count, MPI_Datatype, void*>>(call.function);
  }
  return call.forward();
}

int create_error_handler(Call<args::CommCreateErrhandler> call) {
  return create_handler<run_handler<MPI_Comm>>(call);
}

int create_error_handler(Call<args::WinCreateErrhandler> call) {
  return create_handler<run_handler<MPI_Win>>(call);
}

int create_error_handler(Call<args::CommCreateErrhandlerWithState> call) {
  return create_handler<run_handler_with_state>(call);
}

int start_generalized_request(Call<args::GrequestStart> call) {
  if (level_is_raised() && quirk::kFreesRequestsWithItsLock && !is_called_from(call, "mpi")) {
    note_program_callback();
    start_deferring();
    wrap<run_later<void*>>(call.release);
    wrap<run_later<void*, int>>(call.cancel);
  }
  return call.forward();
}

}  // namespace sluice::lifecycle
