#include "collective/schedule.hpp"

#include "base/tree.hpp"
#include "log/say.hpp"

namespace sluice::collective {

Schedule::Schedule(const CallInfo& its_call, Context context)
    : Relay(its_call, std::move(context.communicator)),
      route_(*communicator_->channel, context.key, outcome_),
      limit_(context.limit) {
  shadows = gpu::Shadows(context.path);
}

void Schedule::begin() {
  const Count bytes = bytes_to_move();
  if (bytes < 0) return;
  log_split(call.name, bytes, limit_);
  attend(call.form == Form::planned ? transfer() : transfer_in_call_order());
}

Task Schedule::transfer_in_call_order() {
  // Its end, however that comes, wakes the next.
  const auto ended = std::make_shared<Signal>();
  const std::weak_ptr<Signal> previous = std::exchange(communicator_->last_schedule, ended);
  if (Signal* const running = previous.lock().get()) co_await running->next();
  co_await transfer();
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
