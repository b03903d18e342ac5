// A buffer at the origin of a split one-sided call. If the MPI cannot take its device memory, each
// chunk is staged, and the copy stays with the window until the operation is complete.
//
// Cost: nothing for host memory; else a copy of each chunk.
#pragma once

#include "gpu/stage.hpp"
#include "rma/backlog.hpp"

namespace sluice::rma {

class Origin : public Data {
 public:
  Origin(const void* buffer, Count count, MPI_Datatype type, Access its_access,
         const Target& target, gpu::Path path);

  // The part for the MPI to use in a chunk.
  const View& lend(Chunks::Range range, const Target& target, Backlog& backlog) const;

  const Access access;
  const bool is_on_device = gpu::is_on_device(bytes);
  const bool is_staged;
};

}  // namespace sluice::rma
