#include "lifecycle/callbacks.hpp"

#include <mutex>

#include "base/trampolines.hpp"
#include "mpi/failure.hpp"
#include "mpi/quirks.hpp"
#include "p2p/truncation.hpp"

namespace sluice::lifecycle {
namespace {

// A call of the program's may be running one op while the helper thread comes to another.
void run_op_alone(MPI_User_function* op, void* in, void* inout, int* length, MPI_Datatype* type) {
  const std::lock_guard guard(immortal<std::recursive_mutex>());
  op(in, inout, length, type);
}

// The MPIs that swallow errors pass one further argument, a null pointer.
void note_and_run_handler(MPI_Comm_errhandler_function* handler, MPI_Comm* comm, int* error) {
  const int code = p2p::noting_truncation(*error);
  handler(comm, error, nullptr);
  swallowed_error = code;
}

}  // namespace

int create_op(Call<args::OpCreate> call) {
  if (call.function != nullptr && async_progress_needs_thread() && !program_is_threaded()) {
    if (auto* const wrapped = Trampolines<run_op_alone>::to(call.function)) call.function = wrapped;
  }
  return call.forward();
}

int create_error_handler(Call<args::CommCreateErrhandler> call) {
  note_program_callback();
  if (call.function == nullptr || !quirk::kHandlersSwallowErrors) return call.forward();
  errors_may_be_swallowed = true;
  if (auto* const wrapped = Trampolines<note_and_run_handler>::to(call.function)) {
    call.function =
        reinterpret_cast<MPI_Comm_errhandler_function*>(reinterpret_cast<void (*)()>(wrapped));
  }
  return call.forward();
}

}  // namespace sluice::lifecycle
