#include "collective/schedule.hpp"

#include "base/tree.hpp"
#include "log/say.hpp"

namespace sluice::collective {

Schedule::Schedule(const CallInfo& its_call, Context context)
    : Relay(its_call, std::move(context.communicator)),
      route_(*communicator_->channel, context.key, outcome_) {
  shadows = gpu::Shadows(context.path);
}

void Schedule::begin() {
  Relay::begin();
  const Count bytes = bytes_to_move();
  if (bytes < 0) return;
  log_split(call.name, bytes, limits().limit);
  attend(call.form == Form::planned ? transfer() : transfer_in_call_order());
}

Task Schedule::transfer_in_call_order() {
  Communicator& comm = *communicator_;
  const std::uint64_t place = comm.schedules_started++;
  co_await Until([&] { return comm.schedules_finished == place; });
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
