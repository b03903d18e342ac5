#include "wrapped/displacements.hpp"

#include <algorithm>
#include <climits>

#include "base/memory_map.hpp"

namespace sluice {
namespace {

using Piece = IrregularBuffer::Piece;

bool is_below_origin(const Piece& piece) { return piece.length > 0 && piece.displacement < 0; }

// MPI allows no byte to be received twice, or to be both sent and received.
bool is_overwritten(const IrregularBuffer& buffer, const IrregularBuffer& other) {
  struct Use {
    Span span;
    Access access;
    bool is_own;
  };
  std::vector<Use> uses;
  for (const IrregularBuffer* owner : {&buffer, &other}) {
    for (const Piece& piece : owner->pieces) {
      if (piece.is_solid) uses.push_back({piece.span, owner->access, owner == &buffer});
    }
  }
  std::ranges::sort(uses, {}, [](const Use& use) { return use.span.first; });
  Count own_end = -kHuge;
  Count other_end = -kHuge;
  for (const auto& [span, access, is_own] : uses) {
    const bool meets_own = span.first < own_end && (!is_own || access == Access::write);
    if (meets_own || (is_own && span.first < other_end)) return true;
    Count& end = is_own ? own_end : other_end;
    end = std::max(end, span.last);
  }
  return false;
}

// A negative displacement is legal only within the storage that the buffer belongs to.
bool leaves_its_storage(const IrregularBuffer& buffer) {
  const MemoryMap memory(buffer.access);
  const auto storage =
      buffer.device_allocation ? buffer.device_allocation : memory.heap_block_at(buffer.origin);
  // Otherwise this may be a GPU that Sluice does not know, all of which looks inaccessible.
  const Span first = std::ranges::find_if(buffer.pieces, &Piece::length)->span;
  const bool is_on_host = memory.holds({first.first, first.first + 1});
  return std::ranges::any_of(buffer.pieces, [&](const Piece& piece) {
    if (!is_below_origin(piece)) return false;
    if (storage) return piece.span.first < storage->first;
    const Count known_end = piece.is_solid ? piece.span.last : piece.span.first + 1;
    return is_on_host && !memory.holds({piece.span.first, known_end});
  });
}

}  // namespace

bool look_wrapped(const std::vector<Piece>& pieces) {
  bool differ = false;
  Count sum = 0;
  for (const Piece& piece : pieces) {
    const Count given = piece.displacement;
    if (piece.length != 0 && given != sum) {
      // It may have been widened as signed or as unsigned.
      const bool is_32_bits = given >= INT_MIN && given < kIntRange;
      if (!is_32_bits || given > sum || (sum % kIntRange - given) % kIntRange != 0) return false;
      differ = true;
    }
    sum = sum_or_huge(sum, piece.length);
  }
  return differ && sum != kHuge;
}

Wrapped find_wrapped(const IrregularBuffer& sent, const IrregularBuffer& received) {
  const auto is_impossible = [](const IrregularBuffer& buffer, const IrregularBuffer& other) {
    return look_wrapped(buffer.pieces) &&
           (is_overwritten(buffer, other) || leaves_its_storage(buffer));
  };
  const bool sent_is_impossible = is_impossible(sent, received);
  const bool received_is_impossible = is_impossible(received, sent);
  if (!sent_is_impossible && !received_is_impossible) return {};
  // The code that summed one array has summed the other.
  const auto went_negative = [](const IrregularBuffer& buffer) {
    return look_wrapped(buffer.pieces) && std::ranges::any_of(buffer.pieces, is_below_origin);
  };
  return {sent_is_impossible || went_negative(sent),
          received_is_impossible || went_negative(received)};
}

}  // namespace sluice
