#include "rma/transfer.hpp"

#include <algorithm>

#include "comm/channels.hpp"
#include "log/say.hpp"
#include "request/operation.hpp"
#include "rma/mirrored_target.hpp"
#include "triage/decision.hpp"

namespace sluice::rma {

namespace {

// A round alone may have nothing to test.
void poll_mpi() {
  progress();
  const auto channels = open_channels();
  int found = 0;
  if (!channels.empty())
    real::Iprobe(MPI_ANY_SOURCE, kBridgeTag, channels.front()->comm, &found, MPI_STATUS_IGNORE);
}

}  // namespace

bool is_mirrored(MPI_Win window, int rank) {
  const Lock lock;
  return window_of(window).has_mirrors_at(rank);
}

Transfer::Transfer(const CallInfo& call, gpu::Path path, const TargetArguments& target,
                   Leaves leaves)
    : Transfer(call, path, target, leaves, Lock()) {}

Transfer::Transfer(const CallInfo& call, gpu::Path path, const TargetArguments& target,
                   Leaves leaves, const Lock& /*lock*/)
    : call_(call),
      path_(path),
      limits_(local_limits()),
      window_(window_of(target.window)),
      target_(target, leaves, window_.unit),
      mirror_(redirect_to_mirror(target_, window_)),
      backlog_(target_, window_.locks > 0) {}

const Origin& Transfer::add_origin(const void* buffer, Count count, MPI_Datatype type,
                                   Access access) {
  const Origin& origin = origins_.emplace_back(buffer, count, type, access, target_, path_);
  if (access == Access::write) target_.fetches_into(origin.typed);
  return origin;
}

Count Transfer::limit() const {
  return one_sided_limit(
      limits_, window_.has_device_memory || std::ranges::any_of(origins_, &Origin::is_on_device));
}

bool Transfer::is_staged() const {
  return mirror_ || std::ranges::any_of(origins_, &Origin::is_staged);
}

// The operands of a Get_accumulate may end before its results, but not inside a rearranged chunk.
Count Transfer::next_end(Count position, Count total) const {
  if (!target_.may_lose_offset()) return total;
  for (const Origin& origin : origins_) {
    if (origin.typed.size() > position) total = std::min(total, origin.typed.size());
  }
  return total;
}

int Transfer::run(Count bytes, const Issue& issue) {
  // After this many the MPI gets a chance to retire them, before it runs out of requests.
  constexpr Count kChunksPerRound = 64;
  require(bytes <= target_size(), MPI_ERR_TYPE);
  const Count most = limit();
  if (bytes >= most) log_split(call_.name, bytes, most);
  if (is_staged()) log_staged(call_.name, bytes);
  if (mirror_) await_mirror(target_);
  Count issued = 0;
  for (Chunks::Range range{0, 0}; range.last < bytes;) {
    range = target_.chunk_from(range.last, next_end(range.last, bytes), most, limits_);
    if (const Count staged = std::ranges::count_if(origins_, &Origin::is_staged); staged > 0) {
      backlog_.make_room_to_stage(staged * (range.last - range.first));
    }
    const MPI_Aint displacement = target_.describe(range, backlog_.views);
    pass_on(issue(range, displacement, backlog_.views.back()));
    Meter::count(range.last - range.first);
    if (mirror_ && target_.is_written) mark_written(target_, *mirror_, range);
    backlog_.after_chunk(range.last == bytes);
    if (++issued % kChunksPerRound == 0) poll_mpi();
  }
  if (call_.form == Form::blocking) return MPI_SUCCESS;
  // The request forms are legal only where a flush is. Their own requests will not do: MPICH 4.0
  // completes an Rget with a derived target type before the data has arrived.
  if (issued > 0) backlog_.flush();
  *call_.request = completed_request();
  return MPI_SUCCESS;
}

}  // namespace sluice::rma
