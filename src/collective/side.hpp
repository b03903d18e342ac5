// The pieces that one rank sends in a collective, or those that it receives. A side refers to the
// call's arguments, and rewrites them to describe the small pieces alone.
#pragma once

#include <optional>
#include <vector>

#include "base/int_array.hpp"
#include "gpu/stage.hpp"
#include "mpi/topology.hpp"
#include "wrapped/repair.hpp"

namespace sluice::collective {

struct Piece {
  Partner partner;
  Count count = 0;
  Count offset = 0;  // In bytes.
  MPI_Datatype type{};
  Count bytes = 0;
  bool is_large = false;
  Block data{};  // Only where Sluice itself moves or copies it.
};

class Side {
 public:
  Side(Repair& repair, Access access) : repair_(&repair), access_(access) {}

  // The same data for each partner.
  void same(void*& buffer, Count& count, MPI_Datatype& type, const Partners& partners);

  // Equal pieces, one after another.
  void spaced(void*& buffer, Count& count, MPI_Datatype& type, const Partners& partners);

  // Displacements are in extents when there is one type, and in bytes when there are several.
  void varying(void*& buffer, IntArray& counts, IntArray& displacements, MPI_Datatype& type,
               const Partners& partners);
  void varying(void*& buffer, IntArray& counts, IntArray& displacements, const MPI_Datatype*& types,
               const Partners& partners);

  // Takes the pieces of `smallest` bytes or more out of the call's arguments. A side that was
  // refused keeps the MPI away from the program's buffer altogether.
  void extract_large(Count smallest, bool is_refused, bool is_swapped = false);

  // For an in-place exchange that has no small piece left: names one byte as the rank's own piece,
  // which moves nowhere.
  void keep_from_being_empty(int own_rank);

  // Points the buffer to a shadow of the pieces that are left, if they have to be staged.
  void shadow_small_pieces(gpu::Shadows& shadows, bool is_in_place);

  // Small pieces that lie further apart than an int can say pass through a compact copy. So do
  // those that have to be staged, if they are sparse.
  [[nodiscard]] bool is_bounced() const { return bounce_.has_value(); }
  void fill_bounce() const;
  void drain_bounce() const;

  [[nodiscard]] bool has_small_pieces() const;

  // Whether the call gives one count for all pieces.
  [[nodiscard]] bool is_regular() const { return count_ != nullptr; }

  std::vector<Piece> pieces;
  Count staged_bytes = 0;  // By way of the compact copy.

  // Set before varying(), to have the running sum stand in for the displacements.
  bool has_wrapped = false;

 private:
  void add_equal_pieces(void*& buffer, Count& count, MPI_Datatype& type, const Partners& partners,
                        bool is_spaced);
  void add_varying_pieces(void*& buffer, IntArray& counts, IntArray& displacements,
                          const auto& types, const Partners& partners);
  void declare_buffer();
  bool rewrite_in_place();
  void rewrite_to_bounce(MPI_Datatype item = MPI_BYTE, const gpu::Place& place = {});
  void use_bounce(Count bytes, MPI_Datatype item = MPI_BYTE, const gpu::Place& place = {});
  [[nodiscard]] bool is_repeated(const Piece& piece) const;
  void rewrite_arrays(std::vector<int> counts, std::vector<int> displacements);
  void for_each_bounced(auto copy) const;

  Repair* repair_;
  Access access_;
  Count origin_ = 0;  // The buffer, as the program gave it.
  Count unit_ = 1;    // Of the displacements.
  bool has_one_piece_for_all_ = false;

  // The call's arguments, as far as it has them.
  void** buffer_ = nullptr;
  Count* count_ = nullptr;
  IntArray* counts_ = nullptr;
  IntArray* displacements_ = nullptr;
  MPI_Datatype* type_ = nullptr;
  const MPI_Datatype** types_ = nullptr;

  // What the rewritten arguments point to.
  OwnedInts small_counts_;
  OwnedInts small_displacements_;
  std::vector<MPI_Datatype> own_types_;
  OwnedTypes bounce_item_;
  std::optional<gpu::HostMemory> bounce_;
};

}  // namespace sluice::collective
