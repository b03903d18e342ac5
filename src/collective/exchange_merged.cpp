// An all-to-all of very short pieces, by Bruck's method. Each piece has some ranks to go, and in
// step k those move on by 2^k whose distance has that bit set.
//
// Cost: log2 p steps of p n / 2 bytes each way, and 2 p n bytes of memory.
#include "collective/mover.hpp"

namespace sluice::collective {

Task exchange_merged(const Mover& mover, const std::vector<Piece>& sent,
                     const std::vector<Piece>& received) {
  Communicator& comm = mover.communicator;
  const Count size = comm.shape.size;
  const Count rank = comm.shape.rank;
  const Count piece = received[0].bytes;
  const Scratch by_distance(size * piece);
  co_await mover.route.copy_exactly(data_of(sent, rank, size), by_distance.block());
  for (Count step = 1; step < size; step *= 2) {
    std::vector<Block> runs;
    for (Count first = step; first < size; first += 2 * step) {
      runs.push_back(
          slice(by_distance.block(), first * piece, std::min(first + step, size) * piece));
    }
    const Block moving = sequence(std::move(runs));
    const Scratch leaving(moving.size());
    const Scratch arriving(moving.size());
    pack(moving, leaving.data());
    const Task receiving = mover.route.receive_exactly(
        comm.peer(narrow((size + rank - step) % size)), arriving.block());
    co_await mover.route.send(comm.peer(narrow((rank + step) % size)), leaving.block());
    co_await receiving;
    unpack(arriving.data(), moving);
  }
  co_await mover.route.copy_exactly(by_distance.block(), data_of(received, rank, size, -1));
}

}  // namespace sluice::collective
