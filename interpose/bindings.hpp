// Where a library's MPI calls belong. The loader errs both ways:
//
// - It leads a call past Sluice, if the library looks in the MPI first: through the MPI's handle,
//   or with RTLD_DEEPBIND. One end of a message would then be split and the other not.
// - It leads a call to Sluice that was meant for a *substitute*: a stub MPI, or a profiler's MPI_
//   function. Whatever a substitute passes on to the MPI reaches Sluice in its turn.
//
// What defines PMPI_ calls behind Sluice lies *beneath* it, and must reach the MPI itself.
#pragma once

#pragma GCC visibility push(hidden)

namespace sluice::front {

// As far as Sluice has looked. Not a std::atomic, whose functions a sanitizer would instrument.
inline bool mpi_or_stub_is_loaded = false;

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
