// The pointers through which a call returns its results.
#pragma once

#include "base/int_array.hpp"
#include "mpi/abi.hpp"

namespace sluice {

inline bool is_missing(const void* output) { return output == nullptr; }

inline bool is_missing(const Counter& output) { return output.is_null(); }

// In some ABIs a null status means that it is to be ignored.
inline bool is_missing(const MPI_Status* status) {
  return status == nullptr && status != MPI_STATUS_IGNORE;
}

}  // namespace sluice
