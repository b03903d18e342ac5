// A collective whose large data moves between pairs of ranks on the channel. The real collective
// is still called, once, with whatever is small: ranks with no large piece know nothing of the
// schedule, and the MPI gets to check the arguments.
//
// The schedules of a communicator run one at a time, in the order of their calls, so that their
// transfers match by order. A persistent one may start at any time, so it has its own context.
#pragma once

#include "collective/runs.hpp"
#include "request/relay.hpp"
#include "transfer/route.hpp"
#include "triage/buffers.hpp"
#include "triage/small.hpp"
#include "triage/weight.hpp"

namespace sluice::collective {

// The communicator of a collective call, and the key that its transfers match by.
struct Context {
  std::shared_ptr<Communicator> communicator;
  Key key;
  gpu::Path path;
  Count limit;
  bool is_small;  // Then the call needs Sluice only if some buffer has to be staged.
};

// Whether the call is split, on every rank alike. It asks the others if their memory has a say.
template <class Args>
Decision agreed_decision(const Call<Args>& call, const Communicator& communicator) {
  const Decision on_host = decide(call, communicator.limits(), false);
  if (communicator.limits().least_limit == on_host.limit || on_host.is_split) return on_host;
  const Decision on_device = decide(call, communicator.limits(), true);
  if (!on_device.is_split || communicator.shape.is_inter) return on_host;
  int is_on_device = bytes_on_device(call) > 0 ? 1 : 0;
  pass_on(real::Allreduce(MPI_IN_PLACE, &is_on_device, 1, MPI_INT, MPI_MAX, call.comm));
  return is_on_device != 0 ? on_device : on_host;
}

// Returns split(context), unless the call is small on its communicator.
template <class Args>
int unless_small(Call<Args>& call, auto split) {
  auto communicator = communicator_for(call);
  const Key key = call.form == Form::planned ? communicator->next_key() : mix(communicator->key, 0);
  const Decision decision = agreed_decision(call, *communicator);
  const bool is_small = call.can_forward() && !decision.is_split;
  // Large pieces travel in chunks, and the small ones that stay in the call may weigh this much.
  call.exceeds_gpu_limit = decision.bytes > communicator->limits().gpu_limit;
  if (is_small && !gpu::may_need_staging(call)) return call.forward();
  if constexpr (requires { call.root; }) {
    require(communicator->shape.is_valid_root(call.root), MPI_ERR_ROOT);
  }
  return split(Context{std::move(communicator), key, gpu::path_of(call), decision.limit, is_small});
}

class Schedule : public Relay {
 public:
  Schedule(const CallInfo& its_call, Context context);

  [[nodiscard]] const Shape& shape() const { return communicator_->shape; }

 protected:
  // Negative if the schedule has nothing to do on this rank.
  [[nodiscard]] virtual Count bytes_to_move() const = 0;
  virtual Task transfer() = 0;
  void real_call_completed(const MPI_Status& /*status*/) override {}

  // Ranks on the channel: of the group that calls name, and of this rank's own.
  [[nodiscard]] int peer(int rank) const { return communicator_->peer(rank); }
  [[nodiscard]] int member(int rank) const { return communicator_->member(rank); }

  // Down that run's tree over this rank's own group.
  Task spread(Block data, Links links, Count run);

  Route route_;
  const Count limit_;

 private:
  void begin() final;
  Task transfer_in_call_order();
};

}  // namespace sluice::collective
