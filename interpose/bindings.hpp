// Where a library's MPI calls belong. The loader errs in three ways:
//
// - It leads a call past Sluice, if the library looks in the MPI first: through the MPI's handle,
//   or with RTLD_DEEPBIND. One end of a message would then be split and the other not.
// - It leads a call to Sluice that was meant for a *substitute*: a stub MPI, or a profiler's MPI_
//   function. Whatever a substitute passes on to the MPI reaches Sluice in its turn.
//
// - It finds a function in Sluice for a program that only asks whether there is one.
//
// An *interposer* defines PMPI_ calls behind Sluice, and must reach the MPI itself.
#pragma once

#include "lookup.hpp"

#pragma GCC visibility push(hidden)

namespace sluice::front {

// As far as Sluice has looked. Not a std::atomic, whose functions a sanitizer would instrument.
inline bool mpi_or_stub_is_loaded = false;

// Whether an MPI or a stub has come in with the library of this handle. A child of fork() can ask.
// Another tool may have made the handle, so that tool's dlsym is asked.
bool brings_mpi_or_stub(void* handle, Dlsym next_dlsym);

// Whether dlsym would give one of Sluice's functions to a program that should not see it: it has no
// MPI, or Sluice is disabled.
bool must_hide(const void* caller, void* handle, const char* name);

// Whether the code at `caller` can do without this function.
bool imports_weakly(const void* caller, const char* name);

// Corrects the imports of the objects that were loaded since the last time. Returns whether any of
// them calls a substitute.
bool correct_new_objects();

// The substitute that the code at `caller` means by the MPI_ form of this PMPI_ name, or null.
void* substitute_for(const void* caller, const char* name);

// The object, if any, whose dlsym comes before Sluice's and does not pass lookups on to it.
const char* tool_that_hides_lookups(void* mpi_handle);

// What dlsym must tell the code at `caller`, or null if the loader's own answer is right.
void* corrected_lookup(const void* caller, void* handle, const char* name);

}  // namespace sluice::front

#pragma GCC visibility pop
