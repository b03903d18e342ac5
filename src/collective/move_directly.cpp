// Direct exchange: each piece goes straight to its partner, 8 partners at a time each way, starting
// with the next rank so that no rank is everyone's first. For gathers, scatters, all-to-alls and
// neighbour collectives.
//
// Cost: one transfer of n bytes for each partner, and no copy.
#include "collective/mover.hpp"
#include "collective/runs.hpp"

namespace sluice::collective {
namespace {

Task move_each(const Mover& mover, Pieces pieces, Step step) {
  std::deque<Task> running;
  const auto move = [&](Count index) {
    const Piece& piece = *pieces[index];
    return (mover.route.*step)(mover.partner_of(piece), piece.data, piece.partner.edge);
  };
  co_await in_window(running, std::ssize(pieces), kPartnersAtOnce, move);
}

}  // namespace

Task move_directly(const Mover& mover, Pieces sent, Pieces received) {
  mover.sort_into_rounds(sent, -1, 1);
  mover.sort_into_rounds(received, 1, -1);
  if (!sent.empty() && !received.empty() && mover.copy_own_piece(*sent[0], *received[0])) {
    sent.erase(sent.begin());
    received.erase(received.begin());
  }
  const Task receiving = move_each(mover, std::move(received), &Route::receive);
  co_await move_each(mover, std::move(sent), &Route::send);
  co_await receiving;
}

}  // namespace sluice::collective
