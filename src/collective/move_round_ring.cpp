// A pipelined ring, for an allgather within one group: each rank passes on its own piece, and then
// each segment as soon as it has come in.
//
// Cost: (p - 1) n bytes each way, with two partners, and no copy.
#include "collective/mover.hpp"

namespace sluice::collective {
namespace {

struct Arrivals {
  Count segments = 0;
  bool have_ended = false;
  Signal changed;
};

Task receive_round(const Mover& mover, const std::vector<Piece>& all, Arrivals& arrivals) {
  const Shape& shape = mover.communicator.shape;
  const int previous = (shape.rank + shape.size - 1) % shape.size;
  // Also when this fails.
  const auto end = [](Arrivals* ended) {
    ended->have_ended = true;
    ended->changed.raise();
  };
  const std::unique_ptr<Arrivals, decltype(end)> ends(&arrivals);
  for (int step = 0; step < shape.size - 1; ++step) {
    const Piece& piece = all[(previous - step + shape.size) % shape.size];
    for (const Chunks::Range range : Chunks(piece.bytes, kSegment)) {
      co_await mover.route.receive(mover.communicator.peer(previous), segment_of(piece, range));
      ++arrivals.segments;
      arrivals.changed.raise();
    }
  }
}

}  // namespace

Task move_round_ring(const Mover& mover, const std::vector<Piece>& own,
                     const std::vector<Piece>& all) {
  const int size = mover.communicator.shape.size;
  const int rank = mover.communicator.shape.rank;
  if (!own.empty() && !mover.copy_own_piece(own[0], all[rank])) {
    const int self = mover.communicator.peer(rank);
    co_await mover.route.exchange(self, own[0].data, self, all[rank].data);
  }
  Arrivals arrivals;
  const Task receiving = receive_round(mover, all, arrivals);
  Count passed_on = 0;
  for (int step = 0; step < size - 1; ++step) {
    const Piece& piece = all[(rank - step + size) % size];
    for (const Chunks::Range range : Chunks(piece.bytes, kSegment)) {
      if (step > 0) ++passed_on;
      while (arrivals.segments < passed_on && !arrivals.have_ended)
        co_await arrivals.changed.next();
      receiving.rethrow_error();
      co_await mover.route.send(mover.communicator.peer((rank + 1) % size),
                                segment_of(piece, range));
    }
  }
  co_await receiving;
}

}  // namespace sluice::collective
