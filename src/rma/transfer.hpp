// One Put, Get or accumulate, cut into chunks. An accumulate is cut between elements, which keeps
// each one atomic; its chunks are issued in order, which keeps the order between calls.
//
// Cost: one call of the MPI's for each chunk, and nothing at the target.
#pragma once

#include <functional>
#include <list>
#include <optional>

#include "rma/origin.hpp"
#include "rma/window.hpp"

namespace sluice::rma {

// Whether a call that is below every limit needs Sluice on account of its target.
bool is_mirrored(MPI_Win window, int rank);

class Transfer : Immovable {
 public:
  Transfer(const CallInfo& call, gpu::Path path, const TargetArguments& target, Leaves leaves);

  const Origin& add_origin(const void* buffer, Count count, MPI_Datatype type, Access access);

  [[nodiscard]] Count target_size() const { return target_.size(); }

  // Whether the MPI can take a call of this many bytes as the program made it.
  [[nodiscard]] bool is_harmless(Count bytes) const { return !is_staged() && bytes < limit(); }

  // Calls issue(range, displacement, target) for each chunk of the first `bytes`.
  using Issue = std::function<int(Chunks::Range, MPI_Aint, const View&)>;
  int run(Count bytes, const Issue& issue);

  const View& lend(const Origin& origin, Chunks::Range range) {
    return origin.lend(range, target_, backlog_);
  }

 private:
  // Under the Lock.
  Transfer(const CallInfo& call, gpu::Path path, const TargetArguments& target, Leaves leaves,
           const Lock& lock);

  [[nodiscard]] Count limit() const;
  [[nodiscard]] bool is_staged() const;
  [[nodiscard]] Count next_end(Count position, Count total) const;

  const CallInfo& call_;
  const gpu::Path path_;
  const Limits limits_;
  const Window& window_;
  Target target_;
  const std::optional<Region> mirror_;
  std::list<Origin> origins_;
  Backlog backlog_;
};

}  // namespace sluice::rma
