#include "collective/schedule.hpp"

#include <bit>

#include "diagnostics/say.hpp"

namespace sluice::collective {

Schedule::Schedule(const CallInfo& its_call, Venue venue)
    : Relay(its_call, std::move(venue.communicator)),
      route_(*communicator_->channel, venue.context, outcome_) {
  shadows = gpu::Shadows(venue.path);
}

void Schedule::begin() {
  Relay::begin();
  const Count bytes = bytes_to_move();
  if (bytes < 0) return;
  log_split(call.name, bytes, limits().limit);
  attend(call.form == Form::planned ? transfer() : take_turn());
}

Task Schedule::take_turn() {
  Communicator& comm = *communicator_;
  const std::uint64_t turn = comm.schedules_started++;
  co_await Until([&] { return comm.schedules_finished == turn; });
  const Task transfers = transfer();
  co_await Until([&] { return transfers.done(); });
  ++comm.schedules_finished;
  transfers.rethrow_error();
}

Task Schedule::spread(Block data, int root) {
  const unsigned size = shape().size;
  const unsigned place = (shape().rank - root + size) % size;
  const auto at = [&](unsigned other) { return member(static_cast<int>((other + root) % size)); };
  const unsigned lowest_bit = place == 0 ? std::bit_ceil(size) : place & -place;
  if (place != 0) co_await route_.receive(at(place - lowest_bit), data);
  std::vector<Task> children;
  for (unsigned step = lowest_bit / 2; step > 0; step /= 2) {
    if (place + step < size) children.push_back(route_.send(at(place + step), data));
  }
  for (const Task& child : children) co_await child;
}

}  // namespace sluice::collective
