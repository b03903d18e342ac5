#include "gpu/runtime.hpp"

#include <algorithm>
#include <utility>

#include "mpi/failure.hpp"

namespace sluice::gpu {

void Stream::copy(const Rectangle& rectangle, Direction direction) {
  auto [from, to, width, height, from_pitch, to_pitch] = rectangle;
  if (direction == Direction::to_device) {
    std::swap(from, to);
    std::swap(from_pitch, to_pitch);
  }
  has_loose_copies_ = true;
  if (height > 1 && std::min(from_pitch, to_pitch) >= width &&
      std::max(from_pitch, to_pitch) <= largest_pitch()) {
    return copy_rows({from, to, width, height, from_pitch, to_pitch, direction});
  }
  for (Count row = 0; row < height; ++row) {
    copy_row(from + row * from_pitch, to + row * to_pitch, width, direction);
  }
}

void throw_failure_of(const char* call, const char* error, int result) {
  throw Failure{MPI_ERR_OTHER,
                text(call, " failed with ", error != nullptr ? error : "an error", " (", result,
                     ") on a GPU buffer. Check that the buffer is still allocated and large "
                     "enough, and that no earlier kernel has failed.")};
}

}  // namespace sluice::gpu
