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

}  // namespace sluice::collective
