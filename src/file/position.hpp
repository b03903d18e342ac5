// Asks where a file's shared pointer stands, of an MPI that may be unable to tell.
#pragma once

#include <optional>

#include "real.hpp"

namespace sluice::file {

// Null if the MPI keeps none, has lost it below zero, or refuses to tell, as ROMIO does of a
// sequential file.
std::optional<MPI_Offset> shared_position(MPI_File file);

// Open MPI's sharedfp/individual keeps none. It logs each rank's writes and merges them by their
// times, so nothing can keep chunks together.
bool lacks_shared_pointer(MPI_File file);

}  // namespace sluice::file
