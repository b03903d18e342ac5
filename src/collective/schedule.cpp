#include "collective/schedule.hpp"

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

Task Schedule::spread(Block data, Links links, Count run) {
  const int tag = tag_of(run, Phase::down);
  if (links.parent) co_await route_.receive(member(*links.parent), data, tag);
  const Task to_left = links.left ? route_.send(member(*links.left), data, tag) : Task();
  if (links.right) co_await route_.send(member(*links.right), data, tag);
  co_await to_left;
}

}  // namespace sluice::collective
