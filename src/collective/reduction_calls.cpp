// A blocking reduction is the MPI's own, a chunk at a time, where can_go_in_chunks() says so. A
// reduce-scatter is not: a chunk of it would have to be gathered from all the shares.
#include <numeric>

#include "collective/calls.hpp"
#include "collective/pipeline.hpp"
#include "collective/reduction.hpp"
#include "log/say.hpp"
#include "mpi/quirks.hpp"

namespace sluice::collective {
namespace {

// Which of the buffers count on this rank, and how many items it gets.
struct Role {
  bool contributes;
  Count items_received;
};

Operands operands_of(const auto& call, Repair& repair, Count count, Role role) {
  require(looks_valid(call.op, MPI_OP_NULL), MPI_ERR_OP);
  require(looks_valid(call.type, MPI_DATATYPE_NULL), MPI_ERR_TYPE);
  require(bytes_of(count, call.type) != kHuge, MPI_ERR_COUNT);
  const bool is_in_place = role.contributes && call.sendbuf == MPI_IN_PLACE;
  const Span sent =
      span_of(address_of(call.sendbuf), role.contributes && !is_in_place ? count : 0, call.type);
  const Span received =
      span_of(address_of(call.recvbuf), is_in_place ? count : role.items_received, call.type);
  const bool sends = sent.last > sent.first;
  const bool receives = received.last > received.first;
  require(!is_null_buffer(sent) && !is_null_buffer(received) &&
              !(receives && call.recvbuf == MPI_IN_PLACE) &&
              !(sends && receives && call.sendbuf == call.recvbuf),
          MPI_ERR_BUFFER);
  repair.uses(call.type);
  repair.uses(sent, Access::read);
  repair.uses(received, Access::write);
  repair.approve();
  return {is_in_place ? call.recvbuf : call.sendbuf,
          call.recvbuf,
          count,
          call.type,
          call.op,
          extent_of(call.type),
          layout_of(Count{0}, std::min<Count>(count, 1), call.type),
          role.contributes,
          role.items_received};
}

bool mpi_reduces_safely(MPI_Datatype type, MPI_Op op) {
  return !(quirk::kNeedsCommutingOps && !commutes(op)) &&
         !(quirk::kOverrunsBelowOrigin && span_of(0, 1, type).first < 0);
}

bool can_use_real_chunks(const auto& call, const Communicator& comm) {
  return can_go_in_chunks(call, comm) && size_of(call.type) <= comm.limits().least_limit &&
         mpi_reduces_safely(call.type, call.op);
}

// Points the buffers of a call over `items` of the operands to shadows, where they need them.
void add_shadows(auto& call, gpu::Shadows& shadows, const Operands& operands, Count items) {
  if (!gpu::may_matter()) return;
  const Count received = std::min(items, operands.items_received);
  const Count written = bytes_of(received, operands.type);
  if (call.sendbuf == MPI_IN_PLACE && operands.contributes) {
    return shadows.add(call.recvbuf, operands.items_at(call.recvbuf, items), true, written);
  }
  shadows.add(call.sendbuf, operands.items_at(call.sendbuf, operands.contributes ? items : 0), true,
              0);
  shadows.add(call.recvbuf, operands.items_at(call.recvbuf, received), false, written);
}

template <class Args>
int forward_small(const Call<Args>& call, const Operands& operands) {
  return forward_staged(call, [&](Call<Args>& staged, gpu::Shadows& shadows) {
    add_shadows(staged, shadows, operands, operands.count);
  });
}

// Logs a reduction that is split, and returns whether it touches GPU memory.
bool note_split(const auto& call, const Operands& operands, Count limit) {
  const Count bytes = bytes_of(operands.count, operands.type);
  log_split(call.name, bytes, limit);
  const bool is_on_device = gpu::may_matter() && (gpu::is_on_device(operands.inputs()) ||
                                                  gpu::is_on_device(operands.outputs()));
  if (is_on_device && gpu::stages(gpu::path_of(call))) log_staged(call.name, bytes);
  return is_on_device;
}

template <class Args>
int reduce_in_chunks(const Call<Args>& call, const Operands& operands, Count chunk) {
  Pipeline<Args> pipeline(call.comm);
  for (const auto [first, last] : operands.runs(chunk)) {
    Call<Args> step = call;
    if (call.sendbuf != MPI_IN_PLACE) step.sendbuf = operands.at(operands.input, first);
    step.recvbuf = operands.at(operands.output, first);
    step.count = last - first;
    gpu::Shadows shadows(gpu::path_of(call));
    add_shadows(step, shadows, operands, step.count);
    pipeline.add(step, std::move(shadows));
  }
  return pipeline.finish();
}

Count chunk_for(const auto& call, const Operands& operands, const Context& context) {
  return agreed_chunk(*context.communicator, Work::reduction,
                      note_split(call, operands, context.limit));
}

// The calls with one count. `root` matters for Goal::root alone.
template <class Args>
int reduce_vector(Call<Args> call, Goal goal, int root = 0) {
  return unless_small(call, [&](Context context) {
    const Communicator& comm = *context.communicator;
    const bool is_rooted = goal == Goal::root;
    require(!comm.shape.is_inter || is_rooted || goal == Goal::everyone, MPI_ERR_COMM);
    Repair repair(call);
    const Count count = is_rooted && root == MPI_PROC_NULL ? 0 : repair.count(call.count);
    const bool receives = is_rooted ? comm.shape.is_root(root)
                                    : goal != Goal::exclusive_prefix || comm.shape.rank > 0;
    const Role role{!is_rooted || comm.shape.has_peer(root), receives ? count : 0};
    const Operands operands = operands_of(call, repair, count, role);
    if (context.is_small) return forward_small(call, operands);
    if (can_use_real_chunks(call, comm)) {
      call.exceeds_gpu_limit = false;  // The chunks keep to it.
      return reduce_in_chunks(call, operands, chunk_for(call, operands, context));
    }
    call.count = 0;
    return std::make_shared<Reduction>(call, std::move(context), operands, goal, root)->run(call);
  });
}

Count count_at(Count count, int /*rank*/) { return count; }

Count count_at(const IntArray& counts, int rank) {
  require(!counts.is_null(), MPI_ERR_ARG);
  return counts[rank];
}

template <class Args>
int reduce_into_shares(Call<Args> call) {
  return unless_small(call, [&](Context context) {
    const Communicator& comm = *context.communicator;
    Repair repair(call);
    std::vector<Count> shares{0};
    for (int rank = 0; rank < comm.shape.size; ++rank) {
      shares.push_back(
          sum_or_huge(shares.back(), repair.count(count_at(receive_counts(call), rank))));
    }
    const Role role{true, shares[comm.shape.rank + 1] - shares[comm.shape.rank]};
    Operands operands = operands_of(call, repair, shares.back(), role);
    operands.shares = shares;

    if (context.is_small) return forward_small(call, operands);

    // A small call gets here when its counts have to be narrowed.
    const Count bytes = bytes_of(operands.count, call.type);
    const bool is_left_to_mpi = call.support != Support::none && bytes < context.limit;
    std::vector<int> remaining(comm.shape.size);
    for (std::size_t rank = 0; is_left_to_mpi && rank < remaining.size(); ++rank) {
      remaining[rank] = saturate<int>(shares[rank + 1] - shares[rank]);
    }
    const Count remaining_items = is_left_to_mpi ? std::exchange(operands.count, 0) : 0;
    const auto reduction = std::make_shared<Reduction>(call, context, operands, Goal::shares);
    add_shadows(call, reduction->shadows, operands, remaining_items);
    reduction->remaining_counts = OwnedInts(remaining);
    if constexpr (requires { call.recvcounts; }) {
      call.recvcounts = reduction->remaining_counts.view();
    } else {
      call.recvcount = remaining[0];
    }
    return reduction->run(call);
  });
}

}  // namespace

int reduce(Call<args::Reduce> call) { return reduce_vector(call, Goal::root, call.root); }
int allreduce(Call<args::Allreduce> call) { return reduce_vector(call, Goal::everyone); }
int scan(Call<args::Allreduce> call) { return reduce_vector(call, Goal::prefix); }
int exscan(Call<args::Allreduce> call) { return reduce_vector(call, Goal::exclusive_prefix); }
int reduce_scatter(Call<args::ReduceScatterBlock> call) { return reduce_into_shares(call); }
int reduce_scatter(Call<args::ReduceScatter> call) { return reduce_into_shares(call); }

// On an MPI without persistent collectives, a barrier is an allreduce of one byte.
int barrier(Call<args::Barrier> call) {
  return unless_small(call, [&](Context context) {
    Scratch byte(1);
    *static_cast<char*>(byte.data()) = 0;
    const Operands operands{byte.data(), byte.data(), 1, MPI_BYTE, MPI_BOR, 1, bytes_at(0, 1)};
    const auto reduction =
        std::make_shared<Reduction>(call, std::move(context), operands, Goal::everyone);
    reduction->own_operands = std::move(byte);
    return reduction->run(call);
  });
}

int reduce_local(Call<args::ReduceLocal> call) {
  const Decision decision = decide(call, {}, false);
  if (!decision.is_split && !gpu::may_need_staging(call)) return call.forward();
  Repair repair(call);
  const Count count = repair.count(call.count);
  const Operands operands = operands_of(call, repair, count, {true, count});
  if (decision.is_split) log_split(call.name, bytes_of(count, call.type), decision.limit);
  for (const auto [first, last] : operands.runs(Limits().chunk(Work::transfer))) {
    call.sendbuf = operands.at(operands.input, first);
    call.recvbuf = operands.at(operands.output, first);
    call.count = last - first;
    pass_on(forward_staged(call, [&](Call<args::ReduceLocal>& staged, gpu::Shadows& shadows) {
      shadows.add(staged.sendbuf, operands.items_at(staged.sendbuf, staged.count), true, 0);
      shadows.add(staged.recvbuf, operands.items_at(staged.recvbuf, staged.count), true, kHuge);
    }));
  }
  return MPI_SUCCESS;
}

}  // namespace sluice::collective
