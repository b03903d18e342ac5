#include "file/calls.hpp"

#include "file/real_call.hpp"
#include "triage/small.hpp"

namespace sluice::file {
namespace {

int move_or_forward(const auto& call, const Portion& portion, Place place) {
  if ((portion.is_large() || small_calls_lock) && is_atomic(call.file)) {
    return in_one_step(call, portion, place);
  }
  if (!portion.is_large()) return forward_whole(call, portion);
  const FileView view(call.file);
  if (view.etype_size > INT_MAX && !sharers_of(call.file)) {
    return forward_for_lack_of_sharers(call, portion);
  }
  return join_with_nothing(call, portion, portion.move(place, view));
}

int at_own_place(auto& call, Access direction, Place place) {
  const Portion portion = portion_of(call, direction);
  return move_or_forward(call, portion, place);
}

int after_collective_writes(auto& call, Access direction, Place place) {
  if (can_go_as_it_is(call) && !small_calls_lock) return call.forward();
  const Portion portion = portion_of(call, direction);
  if (portion.is_large()) await_collective_writes(call.file);
  return move_or_forward(call, portion, place);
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

}  // namespace sluice::file
