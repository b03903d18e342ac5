// Copies between blocks of bytes, whose parts may lie in any kind of memory, and host memory.
#pragma once

#include <functional>
#include <list>

#include "datatype/layout.hpp"
#include "gpu/runtime.hpp"
#include "progress/task.hpp"

namespace sluice::gpu {

// The first device memory in the block, if it has any.
Place device_place_of(const Block& block);

inline bool is_on_device(const Block& block) { return device_place_of(block).is_device; }

// Calls visit(address, place) for each allocation that the block meets, served or not.
void for_each_device_part(const Block& block,
                          const std::function<void(Count, const Place&)>& visit);

// Whether the block may be the memory of a device that Sluice cannot ask about.
bool may_be_foreign(const Block& block);

// Where the host's copy of a block is.
struct HostSide {
  static HostSide packed_at(Count address) { return {true, address}; }
  static HostSide shifted_by(Count distance) { return {false, distance}; }

  bool is_packed;
  Count offset;
};

// With the driver or the CPU, and so not for foreign memory. Only the block's own bytes are
// written: its gaps belong to the program.
void copy_now(const Block& block, HostSide host, Direction direction);

// The same in the background.
class Copies {
 public:
  void start(const Block& block, HostSide host, Direction direction);
  bool are_done();
  void wait();

 private:
  std::list<std::unique_ptr<Event>> events_;
};

// For any memory, and complete on return. Call them without the Lock: the MPI may have to help.
void pack(const Block& source, void* packed);
void unpack(const void* packed, const Block& destination);
void copy(const Block& source, const Block& destination);
Scratch copy_of(const Block& source);

// copy(), for a task.
Task copying(const Block& source, const Block& destination);

}  // namespace sluice::gpu
