// The calls at the shared file pointer, independent and ordered.
#include "file/calls.hpp"
#include "file/pointer_guard.hpp"
#include "file/position.hpp"
#include "file/real_call.hpp"
#include "mpi/quirks.hpp"
#include "triage/small.hpp"

namespace sluice::file {
namespace {

constexpr Place kSharedPointer{Place::Kind::shared_pointer};

int forward_for_lack_of_pointer(const auto& call, const Portion& portion) {
  portion.warn_of_no_split(
      "Open MPI keeps no shared pointer for this file. Set OMPI_MCA_sharedfp=^individual, on a "
      "file system with locks.");
  return forward_whole(call, portion);
}

int at_guarded_pointer(auto& call, Access direction, PointerGuard& guard) {
  if (can_go_as_it_is(call)) {
    const PointerGuard::WholeCall whole_call(guard);
    return call.forward();
  }
  const Portion portion = portion_of(call, direction);
  if (may_lose_shared_pointer(portion.bytes().size()) && !is_atomic(call.file)) {
    if (lacks_shared_pointer(call.file)) return forward_for_lack_of_pointer(call, portion);
    const FileView view(call.file);
    if (const auto result = move_under_lock(portion, kSharedPointer, view, guard.start_locking())) {
      return join_with_nothing(call, portion, *result);
    }
    return forward_whole(call, portion);
  }
  const PointerGuard::WholeCall whole_call(guard);
  return forward_for_lack_of_sharers(call, portion);
}

int at_shared_pointer(auto& call, Access direction) {
  if (const auto guard = guard_of(call.file)) return at_guarded_pointer(call, direction, *guard);
  const auto sharers = sharers_of(call.file);
  if (!can_go_as_it_is(call) || (sharers && is_atomic(call.file))) {
    const Portion portion = portion_of(call, direction);
    return portion.is_large() && lacks_shared_pointer(call.file)
               ? forward_for_lack_of_pointer(call, portion)
               : in_one_step(call, portion, kSharedPointer);
  }
  if (!sharers) return call.forward();
  // A nonblocking call too has moved the pointer when it returns.
  const FileLock lock(sharers->lock_file, FileLock::Kind::whole);
  return call.forward();
}

// A sequential file has no offsets. A rank that fails must still let the others have their go.
ChunksResult one_rank_at_a_time(const char* call_name, const RankTree& tree, auto move) {
  ChunksResult result;
  std::exception_ptr failure;
  for (int rank = 0; rank < tree.shape.size; ++rank) {
    try {
      if (rank == tree.shape.rank) result = move(kSharedPointer);
    } catch (...) {
      failure = std::current_exception();
    }
    tree.add_up(call_name, 0);
  }
  if (failure) std::rethrow_exception(failure);
  return result;
}

// Follows a sum, so that no rank moves the pointer until all have read it.
Place claim_place(const char* call_name, MPI_File file, const RankTree& tree, Count etypes) {
  MPI_Offset start = 0;
  pass_on(real::File_get_position_shared(file, &start));
  const Sums sums = tree.add_up(call_name, etypes);
  set_shared_position(call_name, file, tree, start + sums.of_all);
  return {Place::Kind::offset, start + sums.of_lower_ranks};
}

// Whether any rank must move alone, or all together bring more than the MPI can count.
bool agree_to_split(const char* call_name, const RankTree& tree, bool must_move_alone,
                    Count bytes) {
  constexpr Count kTooMuch = Count{INT_MAX} + 1;
  const Count counted = quirk::kAdvancesSharedByInt ? std::min(bytes, kTooMuch) : 0;
  return tree.add_up(call_name, must_move_alone ? kTooMuch : counted).of_all >= kTooMuch;
}

int by_agreement(const auto& call, const Portion& portion, Sharers& sharers) {
  const bool locks = is_atomic(call.file);
  const bool must_move_alone =
      locks ? FileLock(sharers.lock_file, FileLock::Kind::whole).is_granted() : portion.is_large();
  if (!agree_to_split(call.name, sharers.tree, must_move_alone, portion.bytes().size())) {
    return forward_whole(call, portion);
  }
  if (lacks_shared_pointer(call.file)) return forward_for_lack_of_pointer(call, portion);
  const FileView view(call.file);
  const auto move = [&](Place place) {
    const auto result =
        locks ? move_under_lock(portion, place, view, sharers.lock_file) : std::nullopt;
    return result ? *result : portion.move(place, view);
  };
  const Count etypes = portion.bytes().size() / view.etype_size;
  return join_with_nothing(call, portion,
                           sharers.has_offsets()
                               ? move(claim_place(call.name, call.file, sharers.tree, etypes))
                               : one_rank_at_a_time(call.name, sharers.tree, move));
}

int in_rank_order(auto& call, Access direction) {
  if (const auto sharers = sharers_of(call.file)) {
    return by_agreement(call, portion_of(call, direction), *sharers);
  }
  const auto portion =
      can_go_as_it_is(call) ? std::nullopt : std::optional(portion_of(call, direction));
  const auto forward = [&] {
    return portion ? forward_for_lack_of_sharers(call, *portion) : call.forward();
  };
  const auto guard = guard_of(call.file);
  if (!guard) return forward();
  return guard->around_ordered_call(call.name, call.file, weight(call),
                                    [&] { return result_of(forward); });
}

}  // namespace

int read_shared(Call<args::Read> call) { return at_shared_pointer(call, Access::write); }
int write_shared(Call<args::Write> call) { return at_shared_pointer(call, Access::read); }
int read_ordered(Call<args::Read> call) { return in_rank_order(call, Access::write); }

int write_ordered(Call<args::Write> call) {
  return as_collective_write(call, [&] { return in_rank_order(call, Access::read); });
}

}  // namespace sluice::file
