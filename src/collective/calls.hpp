// The collective calls. One template serves the plain, v and w forms of each that moves pieces.
#pragma once

#include "collective/movement.hpp"
#include "collective/wrapping.hpp"

namespace sluice::collective {

int barrier(Call<args::Barrier> call);
int broadcast(Call<args::Bcast> call);
int reduce(Call<args::Reduce> call);
int allreduce(Call<args::Allreduce> call);
int scan(Call<args::Allreduce> call);
int exscan(Call<args::Allreduce> call);
int reduce_scatter(Call<args::ReduceScatterBlock> call);
int reduce_scatter(Call<args::ReduceScatter> call);
int reduce_local(Call<args::ReduceLocal> call);

// A piece for each partner.
void sends_each(Movement& movement, auto& call, const Partners& partners) {
  if constexpr (requires { call.sendcounts; }) {
    movement.out.varying(call.sendbuf, call.sendcounts, call.sdispls, call.sendtype, partners);
  } else {
    movement.out.spaced(call.sendbuf, call.sendcount, call.sendtype, partners);
  }
}

void receives_each(Movement& movement, auto& call, const Partners& partners) {
  if constexpr (requires { call.recvcounts; }) {
    movement.in.varying(call.recvbuf, call.recvcounts, call.rdispls, call.recvtype, partners);
  } else {
    movement.in.spaced(call.recvbuf, call.recvcount, call.recvtype, partners);
  }
}

void sends_same(Movement& movement, auto& call, const Partners& partners) {
  movement.out.same(call.sendbuf, call.sendcount, call.sendtype, partners);
}

template <class Args>
int move_pieces(Call<Args>& call, auto describe) {
  return unless_small(call, [&](Context context) {
    const Call<Args> original = call;
    const auto movement = std::make_shared<Movement>(call, context);
    movement->is_in_place = call.sendbuf == MPI_IN_PLACE || call.recvbuf == MPI_IN_PLACE;
    const Wrapped wrapped = wrapped_displacements<Args>(call);
    movement->out.has_wrapped = wrapped.sent;
    movement->in.has_wrapped = wrapped.received;
    describe(*movement, movement->shape());
    movement->extract_large_pieces();
    return context.is_small && !movement->stages() ? original.forward() : movement->run(call);
  });
}

// The root, from a rank whose own piece moves; everyone, from the root.
inline Partners root_for(const Shape& shape, int root, const void* own_buffer) {
  require(own_buffer != MPI_IN_PLACE || !shape.has_peer(root) || shape.is_root(root),
          MPI_ERR_BUFFER);
  return shape.has_peer(root) && own_buffer != MPI_IN_PLACE ? Partners{{root}} : Partners{};
}

inline Partners ranks_for(const Shape& shape, int root, const void* root_buffer) {
  require(root_buffer != MPI_IN_PLACE || !shape.is_root(root), MPI_ERR_BUFFER);
  return all_of(shape.is_root(root) ? shape.peers : 0);
}

template <class Args>
int gather(Call<Args> call) {
  return move_pieces(call, [&](Movement& movement, const Shape& shape) {
    movement.pattern = Movement::Pattern::gather;
    movement.root = call.root;
    sends_same(movement, call, root_for(shape, call.root, call.sendbuf));
    receives_each(movement, call, ranks_for(shape, call.root, call.recvbuf));
  });
}

template <class Args>
int scatter(Call<Args> call) {
  return move_pieces(call, [&](Movement& movement, const Shape& shape) {
    movement.pattern = Movement::Pattern::scatter;
    movement.root = call.root;
    sends_each(movement, call, ranks_for(shape, call.root, call.sendbuf));
    movement.in.same(call.recvbuf, call.recvcount, call.recvtype,
                     root_for(shape, call.root, call.recvbuf));
  });
}

template <class Args>
int allgather(Call<Args> call) {
  return move_pieces(call, [&](Movement& movement, const Shape& shape) {
    require(call.recvbuf != MPI_IN_PLACE && !(shape.is_inter && movement.is_in_place),
            MPI_ERR_BUFFER);
    if (!shape.is_inter) movement.pattern = Movement::Pattern::ring;
    sends_same(movement, call,
               shape.is_inter ? all_of(shape.peers) : root_for(shape, shape.rank, call.sendbuf));
    receives_each(movement, call, all_of(shape.peers));
  });
}

template <class Args>
int alltoall(Call<Args> call) {
  return move_pieces(call, [&](Movement& movement, const Shape& shape) {
    require(call.recvbuf != MPI_IN_PLACE && !(shape.is_inter && movement.is_in_place),
            MPI_ERR_BUFFER);
    if (movement.is_in_place) movement.pattern = Movement::Pattern::swap;
    sends_each(movement, call, all_of(movement.is_in_place ? 0 : shape.peers));
    receives_each(movement, call, all_of(shape.peers));
  });
}

template <class Args>
int move_among_neighbors(Call<Args>& call, auto sends) {
  return move_pieces(call, [&](Movement& movement, const Shape& /*shape*/) {
    require(!movement.is_in_place, MPI_ERR_BUFFER);
    movement.pattern = Movement::Pattern::neighbors;
    const Neighbors neighbors = Neighbors::of(call.comm);
    sends(movement, call, neighbors.destinations);
    receives_each(movement, call, neighbors.sources);
  });
}

template <class Args>
int neighbor_allgather(Call<Args> call) {
  return move_among_neighbors(call, sends_same<Call<Args>>);
}

template <class Args>
int neighbor_alltoall(Call<Args> call) {
  return move_among_neighbors(call, sends_each<Call<Args>>);
}

}  // namespace sluice::collective
