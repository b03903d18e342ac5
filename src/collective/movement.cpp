#include "collective/movement.hpp"

#include "log/say.hpp"
#include "mpi/quirks.hpp"

namespace sluice::collective {

void Movement::extract_large_pieces() {
  try {
    repair_.approve();
  } catch (const Failure& refusal) {
    // It still takes part, moving nothing, so that its partners fail too and do not hang. It speaks
    // first, since their failure may end the job.
    explain(call.name, refusal.explanation);
    refusal_.error = refusal.error;
  }
  const Count smallest = smallest_large_piece();
  out.extract_large(smallest, refusal_.error != MPI_SUCCESS);
  in.extract_large(smallest, refusal_.error != MPI_SUCCESS, pattern == Pattern::swap);
  if (quirk::kSkipsEmptyAlltoall && pattern == Pattern::swap && call.support != Support::none) {
    in.keep_from_being_empty(shape().rank);
  }
  if (!gpu::may_matter()) return;
  out.shadow_small_pieces(shadows, false);
  in.shadow_small_pieces(shadows, is_in_place);
  if (const Count bytes = out.staged_bytes + in.staged_bytes; bytes > 0 && shadows.bytes() == 0)
    log_staged(call.name, bytes);
  for (const Side* side : {&out, &in}) {
    for (const Piece& piece : side->pieces) {
      if (piece.is_large && gpu::must_stage(piece.data, gpu::Path::ordinary)) {
        return log_staged(call.name, bytes_to_move());
      }
    }
  }
}

Count Movement::smallest_large_piece() const {
  if (call.support == Support::none) return 1;
  if (pattern == Pattern::neighbors) return limit_;
  if (pattern != Pattern::ring) return divide_up(limit_, shape().ranks());
  Count total = 0;
  for (const Piece& piece : in.pieces) total += piece.bytes;
  return total >= limit_ ? 1 : kHuge;
}

bool Movement::is_moved(const Piece& piece) const {
  const bool stays = is_in_place && piece.partner.rank == shape().rank;
  return piece.is_large && piece.partner.rank != MPI_PROC_NULL &&
         (!stays || pattern == Pattern::ring);
}

Count Movement::bytes_to_move() const {
  Count bytes = 0;
  for (const Side* side : {&out, &in}) {
    for (const Piece& piece : side->pieces) bytes += is_moved(piece) ? piece.bytes : 0;
  }
  return bytes > 0 || refusal_.error != MPI_SUCCESS ? bytes : -1;
}

// A refused rank cannot vouch for its small pieces, and the MPI has no way to send an error.
bool Movement::takes_part_in_real_call() const {
  return refusal_.error == MPI_SUCCESS || !(pattern == Pattern::swap ? in : out).has_small_pieces();
}

void Movement::prepare() {
  Relay::prepare();
  out.fill_bounce();
  if (is_in_place) in.fill_bounce();
}

void Movement::real_call_completed(const MPI_Status& /*status*/) { in.drain_bounce(); }

Task Movement::transfer() {
  outcome_ = refusal_;
  const Mover mover(*communicator_, route_);
  if (merges_pieces()) {
    co_await move_merged(mover);
  } else if (pattern == Pattern::ring) {
    co_await move_round_ring(mover, out.pieces, in.pieces);
  } else if (pattern == Pattern::swap) {
    co_await swap_pairwise(mover, moved_pieces(in));
  } else {
    co_await move_directly(mover, moved_pieces(out), moved_pieces(in));
  }
}

// Among many ranks, a short piece would cost more in latency than in bandwidth. Pieces can be
// merged only if every rank knows their lengths. An all-to-all then passes each on several times.
bool Movement::merges_pieces() const {
  constexpr int kMostRanksUnmerged = 16;
  if (shape().is_inter || shape().size <= kMostRanksUnmerged || pattern == Pattern::neighbors) {
    return false;
  }
  if (pattern != Pattern::ring && !(in.is_regular() && out.is_regular())) return false;
  const bool is_all_to_all = pattern == Pattern::direct || pattern == Pattern::swap;
  const Count longest = is_all_to_all ? 256 : std::min(Count{64} * shape().size, 16 * kKiB);
  const Side& longer = in.pieces.size() >= out.pieces.size() ? in : out;
  return std::ranges::all_of(longer.pieces, [&](const Piece& piece) {
    return piece.bytes == 0 || (piece.is_large && piece.bytes <= longest);
  });
}

Task Movement::move_merged(const Mover& mover) {
  if (pattern == Pattern::scatter) {
    co_await scatter_merged(mover, root, in.pieces, out.pieces);
  } else if (pattern == Pattern::gather || pattern == Pattern::ring) {
    co_await gather_merged(mover, root, out.pieces, in.pieces);
  } else {
    co_await exchange_merged(mover, (is_in_place ? in : out).pieces, in.pieces);
  }
  if (pattern != Pattern::ring) co_return;
  const auto pass_down = [this](Block part, Count run) {
    return spread(std::move(part), links_below(root, shape().size, shape().rank, run), run);
  };
  co_await in_runs(data_of(in.pieces, 0, shape().size), shape().size, pass_down);
}

Pieces Movement::moved_pieces(const Side& side) const {
  Pieces pieces;
  for (const Piece& piece : side.pieces) {
    if (is_moved(piece)) pieces.push_back(&piece);
  }
  return pieces;
}

}  // namespace sluice::collective
