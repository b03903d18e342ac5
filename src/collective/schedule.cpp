#include "collective/schedule.hpp"

#include "collective/tree.hpp"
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
  const Count size = shape().size;
  const auto at = [&](Count place) { return member(narrow((place + root) % size)); };
  const TreeNode node(size, (shape().rank - root + size) % size);
  if (node.parent) co_await route_.receive(at(*node.parent), data);
  std::vector<Task> sends;
  for (const Count child : node.children) sends.push_back(route_.send(at(child), data));
  for (const Task& send : sends) co_await send;
}

}  // namespace sluice::collective
