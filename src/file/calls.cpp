#include "file/calls.hpp"

#include <cstring>
#include <unordered_map>

#include "comm/channels.hpp"
#include "datatype/large_count.hpp"
#include "file/late_writes.hpp"
#include "file/portion.hpp"
#include "gpu/concern.hpp"
#include "mpi/status.hpp"
#include "request/relay.hpp"
#include "wrapped/repair.hpp"

namespace sluice::file {
namespace {

// The real call in the program's own form. It is empty if it follows chunks, whose result it then
// reports as its own.
class FileCall final : public Relay {
 public:
  FileCall(const CallInfo& its_call, std::optional<ChunksResult> chunks)
      : Relay(its_call, nullptr), chunks_(chunks) {
    shadows = gpu::Shadows(gpu::Path::hole);
  }

  using Relay::finish_real_call;

  [[nodiscard]] bool is_file_access() const override { return true; }

 private:
  void real_call_completed(const MPI_Status& status) override {
    status_ = status;
    if (!chunks_) return;
    set_bytes(status_, chunks_->bytes);
    if (chunks_->error != MPI_SUCCESS) reported_error_ = chunks_->error;
  }

  std::optional<ChunksResult> chunks_;
};

// The split collectives that have yet to end.
auto& begun() { return immortal<std::unordered_map<MPI_File, std::shared_ptr<FileCall>>>(); }

// Mends the count of the call.
Portion portion_of(auto& call, Access direction) {
  call.count = Repair::of(call, call.buf, call.count, call.type, direction);
  return {call.name, call.file, call.buf, call.count, call.type, direction};
}

template <class Args>
int make_real_call(Call<Args> call, const Portion& portion, std::optional<ChunksResult> chunks) {
  const auto relay = std::make_shared<FileCall>(call, chunks);
  if (!chunks) add_shadow(relay->shadows, call.buf, portion.bytes(), portion.direction());
  // ROMIO's requests advance only when tested, so a Waitall must know them from messages.
  const bool is_tracked = call.form == Form::nonblocking && !kIsOpenMpi;
  if (!chunks && relay->shadows.bytes() == 0 && !is_tracked) return call.forward();
  if (call.form != Form::begin) return relay->run(call);
  relay->shadows.fetch();
  pass_on(call.forward());
  const Lock lock;
  begun()[call.file] = relay;
  return MPI_SUCCESS;
}

int forward_whole(auto call, const Portion& portion) {
  OwnedTypes owned;
  if (!std::in_range<int>(call.count)) {
    call.type = large_count::contiguous_type(owned, std::exchange(call.count, 1), call.type);
    check(real::Type_commit(&call.type));
  }
  return make_real_call(call, portion, {});
}

int join_with_nothing(auto call, const Portion& portion, ChunksResult chunks) {
  call.count = 0;
  call.type = MPI_BYTE;
  return make_real_call(call, portion, chunks);
}

int forward_for_lack_of_sharers(const auto& call, const Portion& portion) {
  portion.warn_of_no_split("the ranks agree on such calls only under a lower SLUICE_LIMIT.");
  return forward_whole(call, portion);
}

bool is_atomic(MPI_File file) {
  int flag = 0;
  pass_on(real::File_get_atomicity(file, &flag));
  return flag != 0;
}

bool is_granted(const Turn& turn) {
  if (turn.error() == 0) return true;
  warn_once("file lock",
            text("cannot lock a file beside one that MPI has open (", std::strerror(turn.error()),
                 "), so atomic and shared-pointer calls are not split."));
  return false;
}

// Null if there is no turn to be had.
std::optional<ChunksResult> move_in_turn(const Portion& portion, Place place, const FileView& view,
                                         Sharers& sharers) {
  const Turn turn(sharers.turns, portion.is_large() ? Turn::Kind::split : Turn::Kind::whole);
  return is_granted(turn) ? std::optional(portion.move(place, view)) : std::nullopt;
}

// A small call too moves independently: in a collective one it would wait with its turn.
int in_one_step(const auto& call, const Portion& portion, Place place) {
  const auto sharers = sharers_of(call.file);
  if (!sharers) return forward_for_lack_of_sharers(call, portion);
  const auto result = portion.bytes().size() > 0
                          ? move_in_turn(portion, place, FileView(call.file), *sharers)
                          : std::nullopt;
  return result ? join_with_nothing(call, portion, *result) : forward_whole(call, portion);
}

int move_or_forward(const auto& call, const Portion& portion, Place place) {
  if ((portion.is_large() || small_calls_take_turns) && is_atomic(call.file)) {
    return in_one_step(call, portion, place);
  }
  if (!portion.is_large()) return forward_whole(call, portion);
  return join_with_nothing(call, portion, portion.move(place, FileView(call.file)));
}

int at_own_place(auto& call, Access direction, Place place) {
  const Portion portion = portion_of(call, direction);
  return move_or_forward(call, portion, place);
}

int after_collective_writes(auto& call, Access direction, Place place) {
  if (can_go_as_it_is(call) && !small_calls_take_turns) return call.forward();
  const Portion portion = portion_of(call, direction);
  if (portion.is_large()) await_collective_writes(call.file);
  return move_or_forward(call, portion, place);
}

// All ranks must count alike, so a call that the MPI refuses on one is left out.
int as_collective_write(const auto& call, auto write) {
  int result = MPI_SUCCESS;
  try {
    result = write();
  } catch (const Reported& reported) {
    result = reported.error;
  }
  if (result == MPI_SUCCESS || is_storage_error(result)) count_collective_write(call.file);
  return result;
}

int at_shared_pointer(auto& call, Access direction) {
  const auto sharers = sharers_of(call.file);
  if (!can_go_as_it_is(call) || (sharers && is_atomic(call.file))) {
    return in_one_step(call, portion_of(call, direction), {Place::Kind::shared_pointer});
  }
  if (!sharers) return call.forward();
  // A nonblocking call too has moved the pointer when it returns.
  const Turn turn(sharers->turns, Turn::Kind::whole);
  is_granted(turn);
  return call.forward();
}

// A sequential file has no offsets. A rank that fails must still let the others have their go.
ChunksResult one_rank_at_a_time(const char* call_name, Sharers& sharers, auto move) {
  ChunksResult result;
  std::exception_ptr failure;
  for (int rank = 0; rank < sharers.shape.size; ++rank) {
    try {
      if (rank == sharers.shape.rank) result = move(Place{Place::Kind::shared_pointer});
    } catch (...) {
      failure = std::current_exception();
    }
    sharers.add_up(call_name, 0);
  }
  if (failure) std::rethrow_exception(failure);
  return result;
}

// Follows a sum, so that no rank moves the pointer until all have read it.
Place claim_place(const char* call_name, MPI_File file, Sharers& sharers, Count etypes) {
  MPI_Offset start = 0;
  pass_on(real::File_get_position_shared(file, &start));
  const Sums sums = sharers.add_up(call_name, etypes);
  pass_on(real::File_seek_shared(file, start + sums.of_all, MPI_SEEK_SET));
  return {Place::Kind::offset, start + sums.of_lower_ranks};
}

int in_rank_order(auto& call, Access direction) {
  const auto sharers = sharers_of(call.file);
  if (!sharers && can_go_as_it_is(call)) return call.forward();
  const Portion portion = portion_of(call, direction);
  if (!sharers) return forward_for_lack_of_sharers(call, portion);
  const bool takes_turns = is_atomic(call.file);
  const bool must_move_alone =
      takes_turns ? is_granted(Turn(sharers->turns, Turn::Kind::whole)) : portion.is_large();
  if (sharers->add_up(call.name, must_move_alone ? 1 : 0).of_all == 0) {
    return forward_whole(call, portion);
  }
  const FileView view(call.file);
  const auto move = [&](Place place) {
    const auto result = takes_turns ? move_in_turn(portion, place, view, *sharers) : std::nullopt;
    return result ? *result : portion.move(place, view);
  };
  const Count etypes = portion.bytes().size() / view.etype_size;
  return join_with_nothing(call, portion,
                           sharers->has_offsets()
                               ? move(claim_place(call.name, call.file, *sharers, etypes))
                               : one_rank_at_a_time(call.name, *sharers, move));
}

}  // namespace

int read(Call<args::Read> call) {
  return at_own_place(call, Access::write, {Place::Kind::own_pointer});
}

int write(Call<args::Write> call) {
  return at_own_place(call, Access::read, {Place::Kind::own_pointer});
}

int read_at(Call<args::ReadAt> call) {
  return at_own_place(call, Access::write, {Place::Kind::offset, call.offset});
}

int write_at(Call<args::WriteAt> call) {
  return at_own_place(call, Access::read, {Place::Kind::offset, call.offset});
}

int read_all(Call<args::Read> call) {
  return after_collective_writes(call, Access::write, {Place::Kind::own_pointer});
}

int write_all(Call<args::Write> call) {
  return as_collective_write(call, [&] {
    return after_collective_writes(call, Access::read, {Place::Kind::own_pointer});
  });
}

int read_at_all(Call<args::ReadAt> call) {
  return after_collective_writes(call, Access::write, {Place::Kind::offset, call.offset});
}

int write_at_all(Call<args::WriteAt> call) {
  return as_collective_write(call, [&] {
    return after_collective_writes(call, Access::read, {Place::Kind::offset, call.offset});
  });
}

int read_shared(Call<args::Read> call) { return at_shared_pointer(call, Access::write); }
int write_shared(Call<args::Write> call) { return at_shared_pointer(call, Access::read); }
int read_ordered(Call<args::Read> call) { return in_rank_order(call, Access::write); }

int write_ordered(Call<args::Write> call) {
  return as_collective_write(call, [&] { return in_rank_order(call, Access::read); });
}

int end(Call<args::FileEnd> call) {
  const auto take = [&] {
    const Lock lock;
    return begun().extract(call.file);
  };
  const auto entry = take();
  if (!entry) return call.forward();
  MPI_Status status = empty_status();
  MPI_Status* const result = std::exchange(call.status, &status);
  pass_on(call.forward());
  entry.mapped()->finish_real_call(status);
  deliver(entry.mapped()->status(), result);
  return entry.mapped()->conclude();
}

}  // namespace sluice::file
