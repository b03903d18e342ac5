#include "collective/movement.hpp"

#include <algorithm>
#include <deque>

#include "log/say.hpp"
#include "mpi/quirks.hpp"

namespace sluice::collective {
namespace {

constexpr std::size_t kPartnersAtOnce = 8;

// A refused piece has a length but no data.
Block segment_of(const Piece& piece, Chunks::Range range) {
  return piece.data.count != 0 ? slice(piece.data, range.first, range.last) : Block{};
}

}  // namespace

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
  if (pattern != Pattern::ring) return (limits().limit + shape().ranks() - 1) / shape().ranks();
  Count total = 0;
  for (const Piece& piece : in.pieces) total += piece.bytes;
  return total >= limits().limit ? 1 : kHuge;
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
  if (pattern == Pattern::swap) {
    co_await swap_each();
  } else if (pattern == Pattern::ring) {
    co_await pass_round();
  } else {
    std::vector<const Piece*> sent = in_rounds(out, -1, 1);
    std::vector<const Piece*> received = in_rounds(in, 1, -1);
    if (!sent.empty() && !received.empty() && copy_own_piece(*sent[0], *received[0])) {
      sent.erase(sent.begin());
      received.erase(received.begin());
    }
    const Task receiving = move_each(std::move(received), &Route::receive);
    co_await move_each(std::move(sent), &Route::send);
    co_await receiving;
  }
}

// Sorts by a round that both ends of a piece compute alike, from their ranks and the given signs.
// Then ranks can work on a few pieces at a time without waiting for each other in a cycle.
std::vector<const Piece*> Movement::in_rounds(const Side& side, int own_sign, int peer_sign) const {
  const Channel& channel = *communicator_->channel;
  const auto round = [&](const Piece* piece) {
    const Count sum = Count{own_sign} * channel.rank + Count{peer_sign} * peer(piece->partner.rank);
    return std::pair((sum + channel.size) % channel.size, piece->partner.edge);
  };
  std::vector<const Piece*> pieces;
  for (const Piece& piece : side.pieces) {
    if (is_moved(piece)) pieces.push_back(&piece);
  }
  std::sort(pieces.begin(), pieces.end(),
            [&](const Piece* left, const Piece* right) { return round(left) < round(right); });
  return pieces;
}

// A message to oneself is slower than a copy, but knows about GPUs and lengths that differ.
bool Movement::copy_own_piece(const Piece& from, const Piece& to) const {
  const auto is_own_on_host = [&](const Piece& piece) {
    return peer(piece.partner.rank) == communicator_->channel->rank &&
           !gpu::is_on_device(piece.data);
  };
  if (!is_own_on_host(from) || !is_own_on_host(to) || from.partner.edge != to.partner.edge ||
      from.data.size() != to.data.size()) {
    return false;
  }
  if (to.data.size() > 0) gpu::copy(from.data, to.data);
  return true;
}

Task Movement::move_each(std::vector<const Piece*> pieces, Step step) {
  std::deque<Task> window;
  for (const Piece* piece : pieces) {
    if (window.size() == kPartnersAtOnce) {
      co_await window.front();
      window.pop_front();
    }
    window.push_back((route_.*step)(peer(piece->partner.rank), piece->data, piece->partner.edge));
  }
  for (const Task& task : window) co_await task;
}

Task Movement::swap_each() {
  const std::vector<const Piece*> pieces = in_rounds(in, 1, 1);
  for (const Piece* piece : pieces) {
    const int partner = peer(piece->partner.rank);
    for (const Chunks::Range range : Chunks(piece->bytes, kSegment)) {
      const Block segment = segment_of(*piece, range);
      const Scratch copy = gpu::copy_of(segment);
      co_await route_.exchange(partner, copy.block(), partner, segment);
    }
  }
}

// Each rank passes on its own piece, and then each segment as soon as it has come in.
Task Movement::pass_round() {
  const int size = shape().size;
  const int rank = shape().rank;
  if (!out.pieces.empty() && !copy_own_piece(out.pieces[0], in.pieces[rank])) {
    co_await route_.exchange(peer(rank), out.pieces[0].data, peer(rank), in.pieces[rank].data);
  }
  Count received = 0;
  const Task receiving = receive_round(received);
  Count passed_on = 0;
  for (int step = 0; step < size - 1; ++step) {
    const Piece& piece = in.pieces[(rank - step + size) % size];
    for (const Chunks::Range range : Chunks(piece.bytes, kSegment)) {
      if (step > 0) ++passed_on;
      co_await Until([&] { return received >= passed_on || receiving.done(); });
      receiving.rethrow_error();
      co_await route_.send(peer((rank + 1) % size), segment_of(piece, range));
    }
  }
  co_await receiving;
}

Task Movement::receive_round(Count& received) {
  const int size = shape().size;
  const int previous = (shape().rank + size - 1) % size;
  for (int step = 0; step < size - 1; ++step) {
    const Piece& piece = in.pieces[(previous - step + size) % size];
    for (const Chunks::Range range : Chunks(piece.bytes, kSegment)) {
      co_await route_.receive(peer(previous), segment_of(piece, range));
      ++received;
    }
  }
}

}  // namespace sluice::collective
