// What the front and the libraries that it loads call in each other.
#pragma once

#include "base/record.hpp"

namespace sluice {

struct FrontSettings {
  bool is_disabled;  // By SLUICE_DISABLE or SLUICE_EXCLUDE.
  bool hooks_python;
};

enum class Exit { of_process, of_job };

}  // namespace sluice

#pragma GCC visibility push(default)

extern "C" {

// Front: the next definition of one of the MPI's functions, or null if the MPI has none.
void* sluice_mpi_function(const char* name);

// Front: one of the MPI's global objects, at the address that the program uses for it.
void* sluice_mpi_object(const char* name);

// Front: in the static TLS block, which takes no call to reach and is safe in a signal handler.
[[gnu::tls_model("initial-exec")]] extern __thread sluice::ThreadRecords sluice_thread;

// Front: from now on, calls that function just before the process leaves or the job is aborted.
// This patches the imports of other libraries, so only a setting may ask for it.
void sluice_watch_exits(void (*on_exit)(sluice::Exit));

// Front: whether the settings want mpi4py 3 mended, for sitecustomize.py to ask.
int sluice_hooks_python();

// settings.so: what the settings say of this program.
sluice::FrontSettings sluice_front_settings();

// Back end: binds to the MPI. Returns the name of a function that it cannot do without, or null.
const char* sluice_bind();

// Back end: the entry point for a PMPI_ name.
void* sluice_entry(const char* name);
}

#pragma GCC visibility pop
