// What the front and a back end call in each other.
#pragma once

#include "base/network.hpp"
#include "base/record.hpp"

#pragma GCC visibility push(default)

extern "C" {

// Front: the next definition of one of the MPI's functions, or null if the MPI has none.
void* sluice_mpi_function(const char* name);

// Front: one of the MPI's global objects, at the address that the program uses for it.
void* sluice_mpi_object(const char* name);

// Front: those of the calling thread. Async-signal-safe.
sluice::ThreadNotes* sluice_thread_notes();

// Front: from now on, calls that function just before the process leaves or the job is aborted.
void sluice_watch_exits(void (*on_exit)(sluice::Exit));

// Front: whether the settings want mpi4py 3 mended, for sitecustomize.py to ask.
int sluice_hooks_python();

// Back end: what the settings say of this program. Any back end can tell, even unbound.
sluice::Wishes sluice_wishes();

// Front: of the networks that the MPI has open, the one with the lowest ceiling.
void sluice_network(sluice::Network* network);

// Back end: binds to the MPI. Returns the name of a function that it cannot do without, or null.
const char* sluice_bind();

// Back end: the entry point for a PMPI_ name.
void* sluice_entry(const char* name);

// Back end: where a call goes when the watchdog is on.
int sluice_watch(const sluice::CallRecord& call, void* entry);
}

#pragma GCC visibility pop
