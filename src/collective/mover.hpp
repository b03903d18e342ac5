// The methods that move the large pieces of a collective, and what they share. In their costs, n is
// the bytes of a piece and p the ranks.
#pragma once

#include <vector>

#include "collective/side.hpp"
#include "comm/communicator.hpp"
#include "transfer/route.hpp"

namespace sluice::collective {

// The unit of pipelining, which the route cuts further if the limit is lower.
inline constexpr Count kSegment = 8 * kMiB;

inline constexpr int kPartnersAtOnce = 8;

using Pieces = std::vector<const Piece*>;
using Step = Task (Route::*)(int peer, Block data, int tag) const;

struct Mover {
  Mover(Communicator& its_communicator, const Route& its_route)
      : communicator(its_communicator), route(its_route) {}

  // On the channel.
  [[nodiscard]] int partner_of(const Piece& piece) const {
    return communicator.peer(piece.partner.rank);
  }

  // Sorts by a round that both ends of a piece compute alike, from their ranks and the given signs.
  // Then ranks can work on a few pieces at a time without waiting for each other in a cycle.
  void sort_into_rounds(Pieces& pieces, int own_sign, int partner_sign) const;

  // Returns false where a message to oneself has to do: it knows about GPUs and lengths that
  // differ.
  [[nodiscard]] bool copy_own_piece(const Piece& from, const Piece& to) const;

  Communicator& communicator;
  const Route& route;
};

// A refused piece has a length but no data.
inline Block segment_of(const Piece& piece, Chunks::Range range) {
  return piece.data.count != 0 ? slice(piece.data, range.first, range.last) : Block{};
}

Task move_directly(const Mover& mover, Pieces sent, Pieces received);
Task swap_pairwise(const Mover& mover, Pieces pieces);
Task move_round_ring(const Mover& mover, const std::vector<Piece>& own,
                     const std::vector<Piece>& all);

// These merge short pieces, within one group. `own` is empty if that piece is in place, and `all`
// on the ranks that have no buffer for the others' pieces.
Task gather_merged(const Mover& mover, int root, const std::vector<Piece>& own,
                   const std::vector<Piece>& all);
Task scatter_merged(const Mover& mover, int root, const std::vector<Piece>& own,
                    const std::vector<Piece>& all);
Task exchange_merged(const Mover& mover, const std::vector<Piece>& sent,
                     const std::vector<Piece>& received);

// The data of `count` pieces, going round from `first` by steps of 1 or -1.
Block data_of(const std::vector<Piece>& pieces, Count first, Count count, int step = 1);

}  // namespace sluice::collective
