// Host memory that an MPI exposes in place of device memory that it cannot serve. It is refreshed
// when an epoch opens, and written back when the epoch closes.
//
// Only what other ranks wrote may go back, since the program may have written the rest itself. So
// the data is followed by a mask of equal size, in which origins mark every byte that they write.
#pragma once

#include "datatype/layout.hpp"
#include "gpu/pool.hpp"

namespace sluice::rma {

// A mirror, as origins know it.
struct Region {
  Count device = 0;  // Addresses on the target.
  Count host = 0;
  Count size = 0;
};

inline constexpr char kWritten = 1;

class Mirror {
 public:
  Mirror(Count device, Count size) : memory_(2 * size), region_{device, memory_.address(), size} {}

  [[nodiscard]] const Region& region() const { return region_; }

  void refresh() const;
  void write_back() const;

 private:
  gpu::HostMemory memory_;
  Region region_;
};

}  // namespace sluice::rma
