// Copies between blocks of bytes, whose parts may lie in any kind of memory, and host memory.
#pragma once

#include <list>

#include "datatype/layout.hpp"
#include "gpu/cuda.hpp"

namespace sluice::gpu {

// The first device memory in the block, if it has any.
Place device_place_of(const Block& block);

inline bool is_on_device(const Block& block) { return device_place_of(block).is_device; }

// Copies in flight. Only the block's own bytes are written: its gaps belong to the program.
class Copies {
 public:
  // The host side is the packed stream at an address, or has the block's layout at a distance.
  void start_packed(const Block& block, Count packed, Direction direction);
  void start_shifted(const Block& block, Count distance, Direction direction);

  bool are_done();
  void wait();

 private:
  void start(const Rectangle& rectangle, Direction direction, Place& last_place);

  std::list<Stream> streams_;
};

// Like those for host memory, and complete on return.
void pack(const Block& source, void* packed);
void unpack(const void* packed, const Block& destination);
void copy(const Block& source, const Block& destination);
Scratch copy_of(const Block& source);

}  // namespace sluice::gpu
