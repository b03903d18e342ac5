#include "collective/mover.hpp"

#include <algorithm>

#include "gpu/foreign.hpp"

namespace sluice::collective {

void Mover::sort_into_rounds(Pieces& pieces, int own_sign, int partner_sign) const {
  const Channel& channel = *communicator.channel;
  std::ranges::sort(pieces, {}, [&](const Piece* piece) {
    const Count sum = Count{own_sign} * channel.rank + Count{partner_sign} * partner_of(*piece);
    return std::pair((sum + channel.size) % channel.size, piece->partner.edge);
  });
}

bool Mover::copy_own_piece(const Piece& from, const Piece& to) const {
  const auto is_own_on_host = [&](const Piece& piece) {
    return partner_of(piece) == communicator.channel->rank && !gpu::is_on_device(piece.data) &&
           !gpu::has_foreign_runtime();
  };
  if (!is_own_on_host(from) || !is_own_on_host(to) || from.partner.edge != to.partner.edge ||
      from.data.size() != to.data.size()) {
    return false;
  }
  if (to.data.size() > 0) gpu::copy(from.data, to.data);
  return true;
}

Block data_of(const std::vector<Piece>& pieces, Count first, Count count, int step) {
  const Count size = std::ssize(pieces);
  std::vector<Block> blocks;
  for (Count i = 0; i < count; ++i) {
    const Piece& piece = pieces[(size + first + i * step) % size];
    // A refused piece keeps its length. The route has failed, and touches no data.
    blocks.push_back(piece.data.count != 0 ? piece.data : bytes_at(0, piece.bytes));
  }
  return sequence(std::move(blocks));
}

}  // namespace sluice::collective
