// A call's weight is the number that decides, against a limit, whether it is split.
//
// The MPI may carry all the pieces of a collective in one message, so a piece weighs its bytes
// times the ranks. Both ends of a piece know that much, so they agree on whether it is large
// without a round of messages. Only arguments that count on this rank are read.
#pragma once

#include "datatype/size.hpp"
#include "mpi/shape.hpp"
#include "mpi/topology.hpp"

namespace sluice {

inline MPI_Datatype type_at(MPI_Datatype type, int /*index*/) { return type; }

inline MPI_Datatype type_at(const MPI_Datatype* types, int index) {
  return types != nullptr ? types[index] : MPI_DATATYPE_NULL;
}

inline Count largest_piece(Count count, MPI_Datatype type, int /*pieces*/) {
  return bytes_of(count, type);
}

inline Count largest_piece(const IntArray& counts, const auto& types, int pieces) {
  Count largest = 0;
  for (int i = 0; i < pieces && !counts.is_null(); ++i) {
    largest = std::max(largest, bytes_of(counts[i], type_at(types, i)));
  }
  return largest;
}

inline Count total_of(Count count, int pieces) { return product_or_huge(count, pieces); }

inline Count total_of(const IntArray& counts, int pieces) {
  Count total = 0;
  for (int i = 0; i < pieces && !counts.is_null(); ++i) total = sum_or_huge(total, counts[i]);
  return total;
}

// One count or an array of them, whichever the call has.
auto& send_counts(auto& call) {
  if constexpr (requires { call.sendcounts; }) {
    return call.sendcounts;
  } else {
    return call.sendcount;
  }
}

auto& receive_counts(auto& call) {
  if constexpr (requires { call.recvcounts; }) {
    return call.recvcounts;
  } else {
    return call.recvcount;
  }
}

Count weigh_pieces(const auto& call, int merged, int sent, int received) {
  Count largest = 0;
  if (sent > 0 && call.sendbuf != MPI_IN_PLACE) {
    largest = largest_piece(send_counts(call), call.sendtype, sent);
  }
  if (received > 0 && call.recvbuf != MPI_IN_PLACE) {
    largest = std::max(largest, largest_piece(receive_counts(call), call.recvtype, received));
  }
  return product_or_huge(largest, merged);
}

enum class Flow { to_root, from_root };

Count weigh_rooted(const auto& call, Flow flow) {
  const Shape shape = Shape::of(call.comm);
  const int own = shape.has_peer(call.root) ? 1 : 0;
  const int others = shape.is_root(call.root) ? shape.peers : 0;
  return flow == Flow::to_root ? weigh_pieces(call, shape.ranks(), own, others)
                               : weigh_pieces(call, shape.ranks(), others, own);
}

Count weigh_all_to_all(const auto& call) {
  const Shape shape = Shape::of(call.comm);
  return weigh_pieces(call, shape.ranks(), shape.peers, shape.peers);
}

// No MPI merges the pieces of these.
Count weigh_neighbors(const auto& call) {
  const auto degrees = Degrees::of(call.comm);
  return weigh_pieces(call, 1, degrees.out, degrees.in);
}

Count weigh_reduce_scatter(const auto& call) {
  return bytes_of(total_of(receive_counts(call), Shape::of(call.comm).size), call.type);
}

namespace args {

template <class Args>
auto weight(const Args& call) -> decltype(bytes_of(call.count, call.type)) {
  return bytes_of(call.count, call.type);
}

inline Count weight(const Sendrecv& call) {
  return std::max(bytes_of(call.sendcount, call.sendtype), bytes_of(call.recvcount, call.recvtype));
}

inline Count weight(const Psend& call) {
  return bytes_of(product_or_huge(call.partitions, call.per_partition), call.type);
}

inline Count weight(const Barrier& /*call*/) { return 0; }
inline Count weight(const Gather& call) { return weigh_rooted(call, Flow::to_root); }
inline Count weight(const Gatherv& call) { return weigh_rooted(call, Flow::to_root); }
inline Count weight(const Scatter& call) { return weigh_rooted(call, Flow::from_root); }
inline Count weight(const Scatterv& call) { return weigh_rooted(call, Flow::from_root); }
inline Count weight(const Allgather& call) { return weigh_all_to_all(call); }
inline Count weight(const Alltoallv& call) { return weigh_all_to_all(call); }
inline Count weight(const Alltoallw& call) { return weigh_all_to_all(call); }
inline Count weight(const NeighborAllgather& call) { return weigh_neighbors(call); }
inline Count weight(const NeighborAllgatherv& call) { return weigh_neighbors(call); }
inline Count weight(const NeighborAlltoallv& call) { return weigh_neighbors(call); }
inline Count weight(const NeighborAlltoallw& call) { return weigh_neighbors(call); }
inline Count weight(const ReduceScatter& call) { return weigh_reduce_scatter(call); }
inline Count weight(const ReduceScatterBlock& call) { return weigh_reduce_scatter(call); }

// Within one group, every rank knows the total.
inline Count weight(const Allgatherv& call) {
  const Shape shape = Shape::of(call.comm);
  if (shape.is_inter) return weigh_all_to_all(call);
  return bytes_of(total_of(call.recvcounts, shape.size), call.recvtype);
}

}  // namespace args
}  // namespace sluice
