// The border between the generated entry points and the engine. No exception of the engine's
// crosses it.
#pragma once

#include <new>

#include "collective/calls.hpp"
#include "datatype/large_count.hpp"
#include "diagnostics/check.hpp"
#include "diagnostics/crash.hpp"
#include "file/calls.hpp"
#include "file/sharers.hpp"
#include "lifecycle/calls.hpp"
#include "lifecycle/communicators.hpp"
#include "mpi/raise.hpp"
#include "p2p/calls.hpp"
#include "request/calls.hpp"
#include "rma/calls.hpp"
#include "triage/small.hpp"
#include "triage/weight.hpp"

namespace sluice {

constexpr bool always(const auto& /*arguments*/) { return true; }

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
    return call.form != Form::planned && can_go_as_it_is(call);
  }
  return false;
}

template <class Args>
[[gnu::noinline]] int dispatch(const Call<Args>& call, int (*engine)(Call<Args>),
                               bool has_fast_path) {
  try {
    if ((has_fast_path && needs_no_engine(call)) || is_only_checked(call)) return call.forward();
    const InEngine in_engine(call.name);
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

}  // namespace sluice
