// The calls that move data, each with the most bytes that it can move between two ranks. Numbers
// are positions in the argument list, which a call's nonblocking, persistent and _c forms share.
#include <algorithm>
#include <utility>

#include "entry.h"

namespace transport {
namespace {

// A count that is followed by its datatype.
template <int Count>
Bytes data(const Call& call) {
  return call.bytes(call.count(Count), call.get<MPI_Datatype>(Count + 1));
}

// A real transport never sees the room in a receive, but Sluice promises to clamp that too.
template <int Count>
Bytes room(const Call& call) {
  return judges_room() ? data<Count>(call) : 0;
}

Bytes sendrecv(const Call& call) { return std::max(data<1>(call), room<6>(call)); }

Bytes partitioned(const Call& call) {
  return call.bytes(call.get<int>(1) * call.get<MPI_Count>(2), call.get<MPI_Datatype>(3));
}

struct Group {
  int rank = 0;
  int size = 0;
  int peers = 0;  // The size of the remote group, on an intercommunicator.
  int inter = 0;

  Group(const Call& call, int position) {
    if (auto comm = call.get<MPI_Comm>(position); comm != MPI_COMM_NULL) {
      PMPI_Comm_rank(comm, &rank);
      PMPI_Comm_size(comm, &size);
      PMPI_Comm_test_inter(comm, &inter);
      (inter != 0 ? PMPI_Comm_remote_size : PMPI_Comm_size)(comm, &peers);
    }
  }

  [[nodiscard]] bool is_root(int root) const { return root == (inter != 0 ? MPI_ROOT : rank); }
};

bool in_place(const Call& call) { return call.get<void*>(0) == MPI_IN_PLACE; }

// The pieces that an array of counts describes.
struct Pieces {
  int counts;
  int type;
  bool type_per_peer = false;

  [[nodiscard]] Bytes at(const Call& call, int peer) const {
    return call.bytes(call.count(counts, peer), type_per_peer
                                                    ? call.get<const MPI_Datatype*>(type)[peer]
                                                    : call.get<MPI_Datatype>(type));
  }

  [[nodiscard]] Bytes largest(const Call& call, int peers) const {
    Bytes most = 0;
    for (int peer = 0; peer < peers; ++peer) {
      most = std::max(most, at(call, peer));
    }
    return most;
  }

  [[nodiscard]] Bytes total(const Call& call, int peers) const {
    Bytes sum = 0;
    for (int peer = 0; peer < peers; ++peer) {
      sum += at(call, peer);
    }
    return sum;
  }
};

template <int Count, int Root>
Bytes rooted(const Call& call) {
  return call.get<int>(Root) == MPI_PROC_NULL ? 0 : data<Count>(call);
}

// MPIs send the pieces of the regular collectives and of Allgatherv along trees, as their sum.
template <int LeafCount, int RootCount>
Bytes tree(const Call& call) {
  const Group group(call, 7);
  return group.is_root(call.get<int>(6)) ? data<RootCount>(call) * group.peers
                                         : rooted<LeafCount, 6>(call) * group.size;
}

Bytes all_pairs(const Call& call) {
  return std::max(in_place(call) ? 0 : data<1>(call), data<4>(call)) * Group(call, 6).peers;
}

Bytes allgather(const Call& call) {
  const Group group(call, 6);
  return std::max(in_place(call) ? 0 : data<1>(call) * group.size, data<4>(call) * group.peers);
}

Bytes allgatherv(const Call& call) {
  return std::max(in_place(call) ? 0 : data<1>(call),
                  Pieces{4, 6}.total(call, Group(call, 7).peers));
}

Bytes reduce_scatter(const Call& call) { return Pieces{2, 3}.total(call, Group(call, 5).size); }
Bytes reduce_scatter_block(const Call& call) { return data<2>(call) * Group(call, 5).size; }

// The pieces of the other irregular collectives travel one by one.
template <int LeafCount, int RootCounts, int RootType>
Bytes star(const Call& call) {
  const Group group(call, 8);
  return group.is_root(call.get<int>(7)) ? Pieces{RootCounts, RootType}.largest(call, group.peers)
                                         : rooted<LeafCount, 7>(call);
}

struct Degree {
  int in = 0;
  int out = 0;
};

Degree everyone(const Call& call, int position) {
  const int peers = Group(call, position).peers;
  return {peers, in_place(call) ? 0 : peers};
}

Degree neighbours(const Call& call, int position) {
  auto comm = call.get<MPI_Comm>(position);
  Degree degree;
  int topology = MPI_UNDEFINED;
  PMPI_Topo_test(comm, &topology);
  if (topology == MPI_CART) {
    PMPI_Cartdim_get(comm, &degree.in);
    degree.out = degree.in *= 2;
  } else if (topology == MPI_GRAPH) {
    PMPI_Graph_neighbors_count(comm, Group(call, position).rank, &degree.in);
    degree.out = degree.in;
  } else if (topology == MPI_DIST_GRAPH) {
    int weighted = 0;
    PMPI_Dist_graph_neighbors_count(comm, &degree.in, &degree.out, &weighted);
  }
  return degree;
}

template <Degree (*Peers)(const Call&, int), bool TypePerPeer>
Bytes exchange(const Call& call) {
  const Degree degree = Peers(call, 8);
  return std::max(Pieces{1, 3, TypePerPeer}.largest(call, degree.out),
                  Pieces{5, 7, TypePerPeer}.largest(call, degree.in));
}

Bytes neighbour_regular(const Call& call) {
  const Degree degree = neighbours(call, 6);
  return std::max(degree.out > 0 ? data<1>(call) : 0, degree.in > 0 ? data<4>(call) : 0);
}

Bytes neighbour_allgatherv(const Call& call) {
  const Degree degree = neighbours(call, 7);
  return std::max(degree.out > 0 ? data<1>(call) : 0, Pieces{4, 6}.largest(call, degree.in));
}

}  // namespace

#define CALL(name, measure) INTERCEPT(name, measure) INTERCEPT(name##_c, measure)
#define TWO(blocking, nonblocking, measure) CALL(blocking, measure) CALL(nonblocking, measure)
#define THREE(blocking, nonblocking, measure) \
  TWO(blocking, nonblocking, measure)         \
  CALL(blocking##_init, measure) INTERCEPT_SYMBOL(MPIX_##blocking##_init, measure)
#define FILE_ACCESS(verb)                                          \
  TWO(File_##verb, File_i##verb, data<2>)                          \
  TWO(File_##verb##_all, File_i##verb##_all, data<2>)              \
  TWO(File_##verb##_at, File_i##verb##_at, data<3>)                \
  TWO(File_##verb##_at_all, File_i##verb##_at_all, data<3>)        \
  CALL(File_##verb##_all_begin, data<2>)                           \
  CALL(File_##verb##_at_all_begin, data<3>)                        \
  TWO(File_##verb##_ordered, File_##verb##_ordered_begin, data<2>) \
  TWO(File_##verb##_shared, File_i##verb##_shared, data<2>)

THREE(Send, Isend, data<1>)
THREE(Ssend, Issend, data<1>)
THREE(Bsend, Ibsend, data<1>)
THREE(Rsend, Irsend, data<1>)
THREE(Recv, Irecv, room<1>)
TWO(Mrecv, Imrecv, room<1>)
TWO(Sendrecv, Isendrecv, sendrecv)
TWO(Sendrecv_replace, Isendrecv_replace, data<1>)
INTERCEPT(Psend_init, partitioned)
INTERCEPT(Precv_init, partitioned)

THREE(Bcast, Ibcast, (rooted<1, 3>))
THREE(Gather, Igather, (tree<1, 4>))
THREE(Scatter, Iscatter, (tree<4, 1>))
THREE(Gatherv, Igatherv, (star<1, 4, 6>))
THREE(Scatterv, Iscatterv, (star<5, 1, 3>))
THREE(Allgather, Iallgather, allgather)
THREE(Allgatherv, Iallgatherv, allgatherv)
THREE(Alltoall, Ialltoall, all_pairs)
THREE(Alltoallv, Ialltoallv, (exchange<everyone, false>))
THREE(Alltoallw, Ialltoallw, (exchange<everyone, true>))
THREE(Reduce, Ireduce, (rooted<2, 5>))
THREE(Allreduce, Iallreduce, data<2>)
THREE(Scan, Iscan, data<2>)
THREE(Exscan, Iexscan, data<2>)
THREE(Reduce_scatter, Ireduce_scatter, reduce_scatter)
THREE(Reduce_scatter_block, Ireduce_scatter_block, reduce_scatter_block)
THREE(Neighbor_allgather, Ineighbor_allgather, neighbour_regular)
THREE(Neighbor_allgatherv, Ineighbor_allgatherv, neighbour_allgatherv)
THREE(Neighbor_alltoall, Ineighbor_alltoall, neighbour_regular)
THREE(Neighbor_alltoallv, Ineighbor_alltoallv, (exchange<neighbours, false>))
THREE(Neighbor_alltoallw, Ineighbor_alltoallw, (exchange<neighbours, true>))

TWO(Put, Rput, data<1>)
TWO(Get, Rget, data<1>)
TWO(Accumulate, Raccumulate, data<1>)
TWO(Get_accumulate, Rget_accumulate, data<4>)

FILE_ACCESS(read)
FILE_ACCESS(write)

}  // namespace transport
