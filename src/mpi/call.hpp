// A call of the program's, as the engine sees it: one type for its int, large-count, blocking,
// nonblocking and persistent forms.
#pragma once

#include "args.hpp"
#include "real.hpp"

namespace sluice {

enum class Form { blocking, nonblocking, persistent, planned, begin };

// Whether the real MPI has this very call, only its int form, or neither.
enum class Support { native, narrowed, none };

struct CallInfo {
  const char* name = nullptr;
  Form form = Form::blocking;
  Support support = Support::native;
  MPI_Status* status = MPI_STATUS_IGNORE;
  MPI_Info info = MPI_INFO_NULL;
  MPI_Request* request = nullptr;
  bool is_local = false;
  const void* caller = nullptr;    // The return address.
  bool exceeds_gpu_limit = false;  // Then even a CUDA-aware MPI must not get device memory.

  [[nodiscard]] bool is_persistent() const {
    return form == Form::persistent || form == Form::planned;
  }
};

template <class Args>
struct Call : CallInfo, Args {
  static constexpr bool kHasArrays = requires(Args args) { args.sendcounts; }
  || requires(Args args) { args.recvcounts; };

  int (*forwarder)(const Call&) = nullptr;

  // Makes the same call on the real MPI, with the arguments as they now stand.
  // NOLINTNEXTLINE(modernize-use-nodiscard): the MPI has already reported any error.
  int forward() const { return forwarder(*this); }

  // Narrowing an array takes memory that must outlive the call, so it is left to the engine.
  [[nodiscard]] bool can_forward() const {
    return support == Support::native || (support == Support::narrowed && !kHasArrays);
  }
};

}  // namespace sluice
