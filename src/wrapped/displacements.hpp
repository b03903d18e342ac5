// Tells displacements that wrapped in an int from legal ones that only look so.
#pragma once

#include <optional>
#include <vector>

#include "base/count.hpp"

namespace sluice {

inline constexpr Count kIntRange = Count{1} << 32;

// One buffer of a v- or w-collective, as the program gave it.
struct IrregularBuffer {
  struct Piece {
    Count displacement = 0;
    Count length = 0;       // In the unit of the displacements. That of an empty piece is 0.
    Span span;              // Its addresses.
    bool is_solid = false;  // Whether it uses all of them.
  };

  Count origin = 0;
  Access access = Access::read;
  std::vector<Piece> pieces;
  std::optional<Span> device_allocation;  // The one that holds the origin.
};

// Whether the displacements equal the running sum of the lengths modulo 2^32, and not the sum
// itself. Legal ones can: all zeros do if each length is a multiple of 2^32.
bool look_wrapped(const std::vector<IrregularBuffer::Piece>& pieces);

// Which buffers of a call take the running sum in place of their displacements.
struct Wrapped {
  bool sent = false;
  bool received = false;
};

// None, unless the call cannot be legal as it was given: a wrong repair is worse than a crash.
Wrapped find_wrapped(const IrregularBuffer& sent, const IrregularBuffer& received);

}  // namespace sluice
