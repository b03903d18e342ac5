// Every collective that only moves pieces: the gathers, scatters, all-to-alls and their neighbour
// forms. This sorts the pieces into small and large, and picks the method for the large ones.
#pragma once

#include "collective/mover.hpp"
#include "collective/schedule.hpp"
#include "collective/side.hpp"

namespace sluice::collective {

class Movement final : public Schedule {
 public:
  enum class Pattern {
    direct,     // Each large piece goes to its partner.
    gather,     // The same, to `root`.
    scatter,    // The same, from `root`.
    neighbors,  // The same, where the MPI would merge no pieces.
    swap,       // An all-to-all in place: `in` is also what is sent.
    ring,       // An allgather in one group: every piece is passed round, if their total is large.
  };

  Movement(const CallInfo& its_call, Context context)
      : Schedule(its_call, std::move(context)), repair_(its_call) {}

  // Once the sides are described: leaves only the small pieces in the call's arguments.
  void extract_large_pieces();

  [[nodiscard]] bool stages() const {
    return shadows.bytes() > 0 || out.is_bounced() || in.is_bounced();
  }

 private:
  Repair repair_;

 public:
  Side out{repair_, Access::read};
  Side in{repair_, Access::write};
  Pattern pattern = Pattern::direct;
  int root = 0;
  bool is_in_place = false;

 private:
  [[nodiscard]] Count smallest_large_piece() const;
  [[nodiscard]] bool is_moved(const Piece& piece) const;
  [[nodiscard]] Count bytes_to_move() const override;
  [[nodiscard]] bool takes_part_in_real_call() const override;
  void prepare() override;
  void real_call_completed(const MPI_Status& status) override;
  Task transfer() override;
  [[nodiscard]] bool merges_pieces() const;
  Task move_merged(const Mover& mover);

  [[nodiscard]] Pieces moved_pieces(const Side& side) const;

  Failure refusal_;
};

}  // namespace sluice::collective
