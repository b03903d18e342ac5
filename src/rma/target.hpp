// The target's side of a split one-sided call: where each chunk ends, and how it is described.
//
// A chunk that a displacement can reach is a plain count of bytes or elements, and keeps the MPI's
// fast paths. Any other costs a datatype, which has the offset in it.
#pragma once

#include <list>

#include "datatype/decode.hpp"
#include "datatype/view.hpp"
#include "mpi/failure.hpp"
#include "settings/limits.hpp"

namespace sluice::rma {

// The most that Open MPI's one-sided components fetch and accumulate in one step.
inline constexpr Count kOpenMpiRun = 4 * kKiB;

// The data at one end, with the leaves that the MPI is to see, and as bytes to copy.
struct Data {
  Data(auto origin, Count count, MPI_Datatype type, Leaves leaves)
      : typed(layout_of(origin, count, type, leaves)),
        bytes(leaves == Leaves::bytes ? typed : layout_of(origin, count, type)) {
    require(is_uniform(typed), MPI_ERR_TYPE);
  }

  Block typed;
  Block bytes;
};

// As the program named it.
struct TargetArguments {
  MPI_Win window;
  int rank;
  MPI_Aint displacement;
  Count count;
  MPI_Datatype type;
  bool is_written;
};

class Target : public TargetArguments {
 public:
  // `unit` is that of the target's displacements, or 0 if it is not known.
  Target(const TargetArguments& arguments, Leaves leaves, Count unit);

  // The call brings data back, to a buffer of this layout.
  void fetches_into(const Block& results);

  [[nodiscard]] Count size() const { return data.typed.size(); }

  // The range of the chunk that starts at `first`.
  [[nodiscard]] Chunks::Range chunk_from(Count first, Count total, Count limit,
                                         const Limits& limits) const;

  // Adds the chunk's view to the list, and returns its displacement.
  MPI_Aint describe(Chunks::Range range, std::list<View>& views) const;

  [[nodiscard]] bool may_lose_offset() const;

  // The chunk's data at either end, in the order in which the MPI is to move it.
  [[nodiscard]] Block arranged(const Block& part, Chunks::Range range) const;

  const Leaves leaves;
  const Data data;

 private:
  [[nodiscard]] Count chunk_size(Count limit, const Limits& limits) const;
  [[nodiscard]] bool can_displace_by(Count bytes) const {
    return bytes == 0 || (unit_ != 0 && bytes % unit_ == 0);
  }

  Count unit_;
  bool fetches_ = false;
  bool is_strided_ = !data.typed.is_dense();  // At either end, if it fetches.
};

}  // namespace sluice::rma
