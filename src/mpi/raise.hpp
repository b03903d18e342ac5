// Reports a failure as the MPI would: through the error handler. Each returns the error code.
#pragma once

#include "mpi/failure.hpp"

namespace sluice {

// The handler is `told` another code where that is given.
int raise_on_comm(const char* call, MPI_Comm comm, const Failure& failure, int told = MPI_SUCCESS);
int raise_on_window(const char* call, MPI_Win window, const Failure& failure);
int raise_on_file(const char* call, MPI_File file, const Failure& failure);

// For what no call of the program's is left to report.
[[noreturn]] void stop_job(const std::string& explanation);

}  // namespace sluice
