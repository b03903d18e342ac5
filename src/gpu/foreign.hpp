// The memory of a GPU that Sluice does not serve. Any address may be such memory, and so only the
// MPI may touch the program's data.
#pragma once

#include <optional>

#include "base/list.hpp"
#include "datatype/layout.hpp"
#include "gpu/api.hpp"
#include "progress/task.hpp"
#include "real.hpp"

namespace sluice::gpu {

// One that is loaded, but that Sluice cannot use or was not asked to.
std::optional<Api> foreign_runtime();

inline bool has_foreign_runtime() { return foreign_runtime().has_value(); }

// Copies by messages from this rank to itself, which every GPU-aware MPI carries. Not all of them
// take device memory in MPI_Pack. Each channel offers one, and the oldest serves.
class Loopback : public Link {
 public:
  // Make it, and unlink it, under the Lock. Nothing else may use the tag on the communicator.
  Loopback(MPI_Comm comm, int tag, Count chunk);

  static Task copying(Block source, Block destination);

  // Without the Lock.
  static void copy(const Block& source, const Block& destination);

 private:
  struct Route {
    MPI_Comm comm;
    int tag;
    Count chunk;
  };

  Route route_;
};

}  // namespace sluice::gpu
