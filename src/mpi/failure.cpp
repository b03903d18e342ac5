#include "mpi/failure.hpp"

#include <array>

namespace sluice {

Failure out_of_memory() {
  return {MPI_ERR_NO_MEM,
          "Sluice ran out of memory, for its own records or for a copy of the data. Free some, or "
          "raise the limit (ulimit -v, or the job's)."};
}

void check(int result) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING + 1> description{};
  int length = 0;
  real::Error_string(result, description.data(), &length);
  throw Failure{result, text("the MPI failed on a part of the split call: ", description.data(),
                             "\nIf that concerns its size, lower SLUICE_LIMIT.")};
}

}  // namespace sluice
