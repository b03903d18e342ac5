// What the front and a back end call in each other.
#pragma once

#pragma GCC visibility push(default)

extern "C" {

// Front: the next definition of one of the MPI's functions, or null if the MPI has none.
void* sluice_mpi_function(const char* name);

// Front: one of the MPI's global objects, at the address that the program uses for it.
void* sluice_mpi_object(const char* name);

// Back end: binds to the MPI. Returns the name of a function that it cannot do without, or null.
const char* sluice_bind();

// Back end: the entry point for a PMPI_ name.
void* sluice_entry(const char* name);
}

#pragma GCC visibility pop
