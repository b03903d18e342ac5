// One Put, Get or accumulate, cut into chunks. An accumulate is cut between elements, which keeps
// each one atomic; its chunks are issued in order, which keeps the order between calls.
#pragma once

#include <functional>
#include <list>
#include <optional>

#include "datatype/decode.hpp"
#include "datatype/view.hpp"
#include "rma/window.hpp"

namespace sluice::rma {

// The most that Open MPI's one-sided components fetch and accumulate in one step.
inline constexpr Count kOpenMpiRun = 4 * kKiB;

struct Target {
  MPI_Win window;
  int rank;
  MPI_Aint displacement;
  Count count;
  MPI_Datatype type;
  bool is_written;
};

// The data at one end, with the leaves that the MPI is to see, and as bytes to copy.
struct Data {
  Block typed;
  Block bytes;
  Access access = Access::read;
  bool is_staged = false;
};

// Whether a call that is below every limit needs Sluice on account of its target.
bool is_mirrored(MPI_Win window, int rank);

class Transfer {
 public:
  Transfer(const CallInfo& call, gpu::Path path, const Target& target, Leaves leaves);

  // A buffer at the origin.
  Data origin(const void* buffer, Count count, MPI_Datatype type, Access access);

  [[nodiscard]] Count target_size() const { return target_data_.typed.size(); }

  // Whether the MPI can take a call of this many bytes as the program made it.
  [[nodiscard]] bool is_harmless(Count bytes) const;

  // Calls issue(range, displacement, target) for each chunk of the first `bytes`.
  using Issue = std::function<int(Chunks::Range, MPI_Aint, const View&)>;
  int run(Count bytes, const Issue& issue);

  // The part of an origin buffer for the MPI to use in a chunk.
  const View& lend(const Data& data, Chunks::Range range);

 private:
  void find_mirror(const Window& window);
  [[nodiscard]] Count limit() const;
  [[nodiscard]] Count chunk() const;
  [[nodiscard]] Chunks::Range chunk_from(Count first, Count total) const;
  [[nodiscard]] bool can_displace_by(Count bytes) const;
  View& aim_at(Block chunk, MPI_Aint& displacement);
  void issue_chunk(Chunks::Range range, const Issue& issue);
  void mark_written(Chunks::Range range) const;
  void flush();
  void retire_types();
  void await_target();

  const CallInfo& call_;
  gpu::Path path_;
  Target target_;
  Leaves leaves_;
  Data target_data_;
  Limits limits_;
  std::optional<Region> mirror_;
  Count unit_ = 0;
  bool fetches_ = false;
  bool is_strided_ = !target_data_.typed.is_dense();
  bool is_packed_by_mpi_ = is_strided_;
  bool touches_device_ = false;
  bool is_passive_ = false;
  bool is_staged_ = false;
  Count unflushed_bytes_ = 0;
  std::list<View> views_;  // Of the chunks whose datatypes the MPI may still hold.
};

}  // namespace sluice::rma
