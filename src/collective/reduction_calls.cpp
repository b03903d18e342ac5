// A blocking reduction within one group is the MPI's own, a chunk at a time.
#include <numeric>

#include "collective/calls.hpp"
#include "collective/pacer.hpp"
#include "collective/reduction.hpp"
#include "diagnostics/say.hpp"

namespace sluice::collective {
namespace {

// Which of the buffers count on this rank, and how many items it gets.
struct Role {
  bool contributes;
  Count items_received;
};

Operands operands_of(const auto& call, Repair& repair, Count count, Role role) {
  require(call.op != MPI_OP_NULL, MPI_ERR_OP);
  require(call.type != MPI_DATATYPE_NULL, MPI_ERR_TYPE);
  require(bytes_of(count, call.type) != kHuge, MPI_ERR_COUNT);
  const bool is_in_place = role.contributes && call.sendbuf == MPI_IN_PLACE;
  const Span sent =
      span_of(address_of(call.sendbuf), role.contributes && !is_in_place ? count : 0, call.type);
  const Span received =
      span_of(address_of(call.recvbuf), is_in_place ? count : role.items_received, call.type);
  const bool sends = sent.last > sent.first;
  const bool receives = received.last > received.first;
  require(!(sends && sent.first == 0) && !(receives && received.first == 0) &&
              !(receives && call.recvbuf == MPI_IN_PLACE) &&
              !(sends && receives && call.sendbuf == call.recvbuf),
          MPI_ERR_BUFFER);
  repair.uses(sent, Access::read);
  repair.uses(received, Access::write);
  repair.approve();
  return {is_in_place ? call.recvbuf : call.sendbuf,
          call.recvbuf,
          count,
          call.type,
          call.op,
          extent_of(call.type)};
}

bool can_use_real_chunks(const auto& call, const Communicator& comm) {
  return call.form == Form::blocking && !comm.shape.is_inter && size_of(call.type) <= comm.limit();
}

template <class Args>
int reduce_in_chunks(Call<Args> call, const Operands& operands, Count chunk, MPI_Comm comm) {
  Pacer pacer(comm);
  for (const auto [first, last] : operands.runs(chunk)) {
    pacer.before_chunk();
    if (call.sendbuf != MPI_IN_PLACE) call.sendbuf = operands.at(operands.input, first);
    call.recvbuf = operands.at(operands.output, first);
    call.count = last - first;
    pass_on(call.forward());
  }
  return MPI_SUCCESS;
}

// The calls with one count. `root` matters for Goal::root alone.
template <class Args>
int reduce_vector(Call<Args> call, Goal goal, int root = 0) {
  return unless_small(call, [&](Venue venue) {
    const Communicator& comm = *venue.communicator;
    const bool is_rooted = goal == Goal::root;
    require(!comm.shape.is_inter || is_rooted || goal == Goal::everyone, MPI_ERR_COMM);
    Repair repair(call);
    const Count count = is_rooted && root == MPI_PROC_NULL ? 0 : repair.count(call.count);
    const bool receives = is_rooted ? comm.shape.is_root(root)
                                    : goal != Goal::exclusive_prefix || comm.shape.rank > 0;
    const Role role{!is_rooted || comm.shape.has_peer(root), receives ? count : 0};
    const Operands operands = operands_of(call, repair, count, role);
    if (can_use_real_chunks(call, comm)) {
      log_split(call.name, bytes_of(count, call.type), comm.limit());
      return reduce_in_chunks(call, operands, comm.channel->limits.chunk(Work::reduction),
                              call.comm);
    }
    call.count = 0;
    return std::make_shared<Reduction>(call, std::move(venue), operands, goal, root)->run(call);
  });
}

// Each share is reduced to its owner. In place, its input may overlap its output.
int reduce_shares_in_chunks(const Operands& operands, const Communicator& comm) {
  const Count chunk = comm.channel->limits.chunk(Work::reduction);
  std::optional<Workspace> workspace;
  if (operands.input == operands.output) workspace.emplace(operands, operands.run_length(chunk));
  Pacer pacer(comm.handle);
  for (const Chunks::Range run : operands.runs(chunk)) {
    pacer.before_chunk();
    operands.for_each_share(run, [&](int owner, Chunks::Range part) {
      const Count items = part.last - part.first;
      void* const output = operands.at(operands.output, part.first - operands.shares[owner]);
      void* const result = workspace ? workspace->vector() : output;
      const bool owns = owner == comm.shape.rank;
      pass_on(real::Reduce(operands.at(operands.input, part.first), owns ? result : nullptr,
                           narrow(items), operands.type, operands.op, owner, comm.handle));
      if (owns && workspace) {
        copy(layout_of(address_of(result), items, operands.type),
             layout_of(address_of(output), items, operands.type));
      }
    });
  }
  return MPI_SUCCESS;
}

Count count_at(Count count, int /*rank*/) { return count; }

Count count_at(const IntArray& counts, int rank) {
  require(!counts.is_null(), MPI_ERR_ARG);
  return counts[rank];
}

template <class Args>
int reduce_into_shares(Call<Args> call) {
  return unless_small(call, [&](Venue venue) {
    const Communicator& comm = *venue.communicator;
    Repair repair(call);
    std::vector<Count> shares{0};
    for (int rank = 0; rank < comm.shape.size; ++rank) {
      shares.push_back(
          sum_or_huge(shares.back(), repair.count(count_at(receive_counts(call), rank))));
    }
    const Role role{true, shares[comm.shape.rank + 1] - shares[comm.shape.rank]};
    Operands operands = operands_of(call, repair, shares.back(), role);
    operands.shares = shares;

    // A small call gets here when its counts have to be narrowed.
    const Count bytes = bytes_of(operands.count, call.type);
    const bool is_left_to_mpi = call.support != Support::none && bytes < comm.limit();
    if (!is_left_to_mpi && can_use_real_chunks(call, comm)) {
      log_split(call.name, bytes, comm.limit());
      return reduce_shares_in_chunks(operands, comm);
    }
    std::vector<int> remaining(comm.shape.size);
    for (std::size_t rank = 0; is_left_to_mpi && rank < remaining.size(); ++rank) {
      remaining[rank] = saturate<int>(shares[rank + 1] - shares[rank]);
    }
    if (is_left_to_mpi) operands.count = 0;
    const auto reduction = std::make_shared<Reduction>(call, venue, operands, Goal::shares);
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
  return unless_small(call, [&](Venue venue) {
    const char zero = 0;
    Scratch byte = Scratch::copy_of(bytes_at(address_of(&zero), 1));
    const Operands operands{byte.data(), byte.data(), 1, MPI_BYTE, MPI_BOR, 1};
    const auto reduction =
        std::make_shared<Reduction>(call, std::move(venue), operands, Goal::everyone);
    reduction->own_operands = std::move(byte);
    return reduction->run(call);
  });
}

// It moves nothing between ranks, so it is split only to keep its ints from wrapping.
int reduce_local(Call<args::ReduceLocal> call) {
  if (bytes_of(call.count, call.type) <= INT_MAX) return call.forward();
  Repair repair(call);
  const Count count = repair.count(call.count);
  return reduce_in_chunks(call, operands_of(call, repair, count, {true, count}), INT_MAX,
                          MPI_COMM_SELF);
}

}  // namespace sluice::collective
