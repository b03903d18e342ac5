// The border between the generated entry points and the engine. No exception of the engine's
// crosses it.
#pragma once

#include <new>

#include "collective/calls.hpp"
#include "datatype/large_count.hpp"
#include "diagnostics/check.hpp"
#include "diagnostics/tracker.hpp"
#include "file/calls.hpp"
#include "file/sharers.hpp"
#include "lifecycle/callbacks.hpp"
#include "lifecycle/calls.hpp"
#include "lifecycle/communicators.hpp"
#include "lifecycle/hints.hpp"
#include "mpi/raise.hpp"
#include "p2p/calls.hpp"
#include "p2p/truncation.hpp"
#include "progress/helper_thread.hpp"
#include "request/calls.hpp"
#include "rma/calls.hpp"
#include "triage/small.hpp"
#include "triage/sync.hpp"
#include "triage/weight.hpp"
#include "wrapped/constructors.hpp"
#include "wrapped/packing.hpp"
#include "wrapped/sizes.hpp"

namespace sluice {

// GCC would load an argument from the stack only to push it again, and a receive has no instruction
// to spare for that.
[[gnu::always_inline]] inline void leave_on_stack([[maybe_unused]] auto& argument) {
#ifdef __x86_64__
  asm("" : "+m"(argument));
#endif
}

constexpr bool always(const auto& /*arguments*/) { return true; }

bool starts_plainly(const auto& call) {
  return nothing_is_tracked(call) && !gpu::waits_for_devices.load(std::memory_order_relaxed);
}

template <class Args>
int forward_as_it_is(Call<Args> call) {
  return call.forward();
}

// Whether the MPI will run an op of the program's from its progress loop.
constexpr bool defers_own_op(Form form, const auto& call) {
  if constexpr (requires { call.op, call.comm; }) {
    return form != Form::blocking && !gpu::is_builtin(call.op);
  } else {
    return false;
  }
}

// The first half of the fast path. A one-sided transfer waits for nobody, whatever its form.
template <Form CallForm, bool HasBuffers>
bool passes_tripwire(const auto& call) {
  constexpr bool kIsOneSided = requires { call.target_disp; };
  if constexpr (CallForm == Form::blocking && !kIsOneSided) {
    return HasBuffers ? !tripwire.stops_either() : !tripwire.stops_blocking();
  } else {
    return !(HasBuffers && tripwire.stops_all()) && !defers_own_op(CallForm, call);
  }
}

template <class Args>
inline constexpr bool kIsPointToPoint = requires(Args call) {
  call.source;
}
|| requires(Args call) { call.dest; };

// Whether the blocking form waits for other ranks in a call that Sluice cannot poll from.
template <class Args>
inline constexpr bool kCannotPoll = !kIsPointToPoint<Args> && !requires(Args call) {
  call.target_disp;
}
&&(
    requires(Args call) { call.comm; } || requires(Args call) { call.win; } ||
    requires(Args call) { call.file; });

// The MPI objects to a null pointer in its own words, if it gets to see the call.
template <class Args>
void require_outputs(const Call<Args>& call) {
  const bool has_request = call.form != Form::blocking && call.form != Form::begin;
  if (!lacks_output(call) && !is_missing(call.status) && !(has_request && call.request == nullptr))
    return;
  if constexpr (
      requires { call.handles; } || requires { call.handle, call.result; }) {
    if (tracked_count > 0) throw Failure{MPI_ERR_ARG, ""};  // It would object to Sluice's handles.
  }
  throw Unsplittable{MPI_ERR_ARG};
}

Support support(auto* function, auto* plain_function) {
  if (function != nullptr) return Support::native;
  return plain_function != nullptr ? Support::narrowed : Support::none;
}

template <class Args>
int raise_for(const Call<Args>& call, const Failure& failure) {
  if constexpr (requires { call.comm; }) {
    return raise_on_comm(call.name, call.comm, failure);
  } else if constexpr (requires { call.win; }) {
    return raise_on_window(call.name, call.win, failure);
  } else if constexpr (requires { call.file; }) {
    return raise_on_file(call.name, call.file, failure);
  } else {
    return raise_on_comm(call.name, MPI_COMM_WORLD, failure);
  }
}

// The small calls that the fast path leaves: those with a derived type, a _c form that the MPI
// lacks, or a CUDA driver in the process. One-sided calls have limits of their own.
template <class Args>
bool needs_no_engine(const Call<Args>& call) {
  if constexpr (requires { weight(call); }) {
    if constexpr (requires { call.win; }) {
      if (gpu::may_matter()) return false;
    }
    if constexpr (requires { call.file; }) {
      if (file::small_calls_lock) return false;
    }
    if (kIsPointToPoint<Args> && call.form == Form::blocking && program_must_poll()) return false;
    return call.form != Form::planned && can_go_as_it_is(call);
  }
  return false;
}

template <class Args>
int serve(const Call<Args>& call, int (*engine)(Call<Args>), bool has_fast_path) {
  if (defers_own_op(call.form, call)) lifecycle::note_program_callback();
  // A binding may keep its interpreter's lock during any other call, and a callback needs that.
  const bool may_wait =
      !call.is_local && call.form != Form::nonblocking && call.form != Form::persistent;
  const helper_thread::InsideMpi inside(may_wait);
  const gpu::CallBuffer call_buffer;
  try {
    require_outputs(call);
    if (gpu::waits_for_devices.load(std::memory_order_relaxed)) await_devices_of(call);
    if (kCannotPoll<Args> && call.form == Form::blocking && !call.is_local && is_busy) {
      poll_now_and_then();
      warn_if_stranded(call.name);
    }
    const bool may_need_repair = has_negative(call) && !explain_if_offset(call);
    if (!may_need_repair && ((has_fast_path && needs_no_engine(call)) || is_only_checked(call)))
      return call.forward();
    return engine(call);
  } catch (const Unsplittable& reason) {
    return call.support == Support::native ? call.forward() : raise_for(call, {reason.error, ""});
  } catch (const Reported& reported) {
    return reported.error;
  } catch (const Failure& failure) {
    return raise_for(call, failure);
  } catch (const std::bad_alloc&) {
    return raise_for(call, out_of_memory());
  }
}

// `is_plain` is the fast path's test. A call that passes it has come here only for the record.
template <class Args>
[[gnu::noinline]] int dispatch(int number, Call<Args>&& call, int (*engine)(Call<Args>),
                               bool has_fast_path, bool (*is_plain)(const Args&),
                               const void* return_address) {
  call.caller = return_address;
  tracker::TrackedCall tracked(number, call, return_address);
  return tracked.returns(is_plain(call) ? call.forward() : serve(call, engine, has_fast_path));
}

}  // namespace sluice
