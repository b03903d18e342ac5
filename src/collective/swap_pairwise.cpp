// Pairwise exchange, for an all-to-all in place: two ranks swap their pieces a segment at a time,
// each sending from a copy of the segment that is about to be overwritten.
//
// Cost: p - 1 steps of n bytes each way, and one segment of memory.
#include "collective/mover.hpp"

namespace sluice::collective {

Task swap_pairwise(const Mover& mover, Pieces pieces) {
  mover.sort_into_rounds(pieces, 1, 1);
  for (const Piece* piece : pieces) {
    const int partner = mover.partner_of(*piece);
    for (const Chunks::Range range : Chunks(piece->bytes, kSegment)) {
      const Block segment = segment_of(*piece, range);
      const Scratch copy(segment.size());
      co_await gpu::copying(segment, copy.block());
      co_await mover.route.exchange(partner, copy.block(), partner, segment);
    }
  }
}

}  // namespace sluice::collective
