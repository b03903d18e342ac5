#pragma once

#include "base/count.hpp"
#include "real.hpp"

namespace sluice {

inline MPI_Status empty_status() {
  MPI_Status status{};
  status.MPI_SOURCE = MPI_ANY_SOURCE;
  status.MPI_TAG = MPI_ANY_TAG;
  return status;
}

inline Count bytes_in(const MPI_Status& status) {
  MPI_Count bytes = 0;
  real::Get_elements_x(&status, MPI_BYTE, &bytes);
  return bytes;
}

// Every MPI keeps a status's length in bytes, so Get_count then works for any datatype.
inline void set_bytes(MPI_Status& status, Count bytes) {
  real::Status_set_elements_x(&status, MPI_BYTE, bytes);
}

// Ask only after a Cancel: MVAPICH 4.1 says so of some wildcard receives that got a message.
inline bool was_cancelled(const MPI_Status& status) {
  int cancelled = 0;
  real::Test_cancelled(&status, &cancelled);
  return cancelled != 0;
}

// Leaves MPI_ERROR alone, which only the calls that complete several requests may write.
inline void deliver(MPI_Status status, MPI_Status* destination) {
  if (destination == MPI_STATUS_IGNORE || destination == nullptr) return;
  status.MPI_ERROR = destination->MPI_ERROR;
  *destination = status;
}

}  // namespace sluice
