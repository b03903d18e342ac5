// The collectives that only move data. Each is a set of edges, and an edge's size and contents
// follow from the seed, so both ends know them.
#include <algorithm>

#include "collective.h"

namespace {

constexpr int kNobody = -1;
constexpr int kSide = 32;  // A process is named by its rank, plus this on the second side.

struct Edge {
  int from;
  int to;
  int number = 0;  // Tells apart the edges between one pair.
};

struct Edges {
  std::vector<Edge> out;
  std::vector<Edge> in;
};

Edges cartesian_edges(const Comm& comm) {
  Edges edges;
  int dimensions = 0;
  MPI_Cartdim_get(comm, &dimensions);
  for (int dimension = 0; dimension < dimensions; ++dimension) {
    std::array<int, 2> sides{};
    MPI_Cart_shift(comm, dimension, 1, sides.data(), &sides[1]);
    for (const int side : {0, 1}) {
      const int peer = sides.at(side) == MPI_PROC_NULL ? kNobody : sides.at(side);
      edges.out.push_back({comm.rank, peer, 2 * dimension + side});
      edges.in.push_back({peer, comm.rank, 2 * dimension + 1 - side});
    }
  }
  return edges;
}

Edges edges_of(const Comm& comm) {
  int topology = MPI_UNDEFINED;
  MPI_Topo_test(comm, &topology);
  if (topology == MPI_CART) {
    return cartesian_edges(comm);
  }
  std::vector<int> sources(kSide);
  std::vector<int> destinations(kSide);
  int in = comm.peers;
  int out = comm.peers;
  if (int weighted = 0; topology == MPI_DIST_GRAPH) {
    std::vector<int> weights(kSide);
    MPI_Dist_graph_neighbors_count(comm, &in, &out, &weighted);
    MPI_Dist_graph_neighbors(comm, in, sources.data(), weights.data(), out, destinations.data(),
                             weights.data());
  } else if (topology == MPI_GRAPH) {
    MPI_Graph_neighbors_count(comm, comm.rank, &in);
    MPI_Graph_neighbors(comm, comm.rank, out = in, sources.data());
    destinations = sources;
  } else {
    for (int peer = 0; peer < comm.peers; ++peer) {
      sources[peer] = destinations[peer] = peer + kSide * comm.peer_side();
    }
  }
  const auto earlier = [](const std::vector<int>& peers, int i) {
    return static_cast<int>(std::count(peers.begin(), peers.begin() + i, peers[i]));
  };
  const int self = comm.rank + kSide * comm.side;
  Edges edges;
  for (int i = 0; i < out; ++i) {
    edges.out.push_back({self, destinations[i], earlier(destinations, i)});
  }
  for (int i = 0; i < in; ++i) {
    edges.in.push_back({sources[i], self, earlier(sources, i)});
  }
  return edges;
}

class Movement : public Collective {
 public:
  Movement(const std::string& name, const Scene& scene, Random& shared)
      : Collective(name, scene, shared),
        gathers_(name.starts_with("Gather")),
        broadcasts_(name == "Bcast"),
        from_root_(broadcasts_ || name.starts_with("Scatter")),
        personal_(name.starts_with("Scatter") || name.find("toall") != std::string::npos),
        neighbourly_(name.starts_with("Neighbor")),
        typed_(name.ends_with('w')),
        irregular_(typed_ || name.ends_with('v')),
        overlaid_(in_place_ && !neighbourly_ && !broadcasts_ &&
                  (is_root_ || !(gathers_ || from_root_))),
        size_(scene.size),
        leaf_(random_leaf(seed_, !bare_bug(situation_ + " with pairs"))),
        granule_(seed_.pick<Count>({1, 1, 3, size_(seed_) / leaf_.size + 1})),
        edges_(edges_of(comm_)),
        local_(seed_.fork(comm_.rank + kSide * comm_.side)) {
    const bool sends = from_root_ ? is_root_ : !gathers_ || is_leaf_;
    const bool receives = gathers_ ? is_root_ : !from_root_ || is_leaf_;
    if (!personal_) {
      edges_.out = {{comm_.rank + kSide * comm_.side, 0}};
    }
    if (from_root_ && receives) {
      edges_.in = {edges_.in[root_]};
    }
    sends_ = sends && !(overlaid_ && !from_root_);
    receives_ = receives && !(overlaid_ && from_root_) && !(broadcasts_ && is_root_);
    if (name == "Allgatherv" && !comm_.inter && options.splits_all() && total() >= options.limit) {
      variety_ =
          Variety::wild;  // Sluice's own ring moves it, so no bug of the MPI's is in the way.
    }
    Arguments out = describe(send_, sending_, edges_.out, sends_, irregular_ && personal_);
    Arguments in = describe(receive_, receiving_, edges_.in, receives_, irregular_ && !from_root_);
    if (overlaid_) {
      (from_root_ ? in : out)[0] = MPI_IN_PLACE;
    }
    if (broadcasts_ && root_ == MPI_PROC_NULL) {  // The MPIs check even an idle rank's arguments.
      in = describe(receive_, receiving_, edges_.out, true, false);
    }
    arguments_ = broadcasts_ ? (is_root_ ? out : in) : out + in;
    if (gathers_ || from_root_) {
      arguments_.emplace_back(root_);
    }
  }

 private:
  struct Arrays {
    Integers counts;
    Integers displacements;
    std::vector<MPI_Datatype> types;
  };

  [[nodiscard]] int identity(const Edge& edge) const {
    return personal_ ? (edge.number * 2 * kSide + edge.to) * 2 * kSide + edge.from : edge.from;
  }

  [[nodiscard]] Count leaves(Edge edge) const {
    if (!irregular_) {  // The two directions of an intercommunicator need not agree.
      Random random = seed_.fork(edge.from / kSide);
      return std::max(fewest_, size_(random) / leaf_.size);
    }
    if (overlaid_ && personal_ && !from_root_ && edge.from > edge.to) {
      std::swap(edge.from, edge.to);
    }
    Random random = seed_.fork(identity(edge));
    const Count bytes = random.one_in(4) ? tiny(random) : size_(random);
    return std::max(fewest_, (bytes / leaf_.size + granule_ / 2) / granule_) * granule_;
  }

  [[nodiscard]] Count total() const {
    Count bytes = 0;
    for (const Edge& edge : edges_.in) {
      bytes += leaves(edge) * leaf_.size;
    }
    return bytes;
  }

  Arguments describe(Buffer& buffer, Arrays& arrays, const std::vector<Edge>& edges, bool counts,
                     bool as_arrays) {
    if (!counts) {  // These arguments are not to be looked at.
      if (bare_bug(situation_ + " with null types")) {
        return as_arrays ? Arguments{0, 0, 0, MPI_BYTE} : Arguments{0, 0, MPI_BYTE};
      }
      return as_arrays ? Arguments{0, 0, 0, typed_ ? Word(0) : Word(MPI_DATATYPE_NULL)}
                       : Arguments{0, kUnbuffered, MPI_DATATYPE_NULL};
    }
    const Count unit = irregular_ ? granule_ : leaves(edges.empty() ? Edge{} : edges[0]);
    const Layout common = random_layout(local_, leaf_, unit, variety_);
    std::vector<Layout> pieces;
    pieces.reserve(edges.size() + 1);
    for (const Edge& edge : edges) {
      pieces.push_back(typed_ ? random_layout(local_, leaf_, leaves(edge), variety_)
                              : common.times(irregular_ ? leaves(edge) / unit : 1));
    }
    // A last, empty piece keeps the arrays from being null on a rank with no neighbours.
    pieces.push_back(pieces.empty() ? common : common.times(0));
    buffer = Buffer(pieces, as_arrays && !local_.one_in(3) ? &local_ : nullptr);
    if (!as_arrays) {
      return buffer.arguments();
    }
    for (std::size_t i = 0; i < pieces.size(); ++i) {
      arrays.counts.push_back(pieces[i].count);
      arrays.displacements.push_back(buffer.offsets[i] / (typed_ ? 1 : common.type.extent));
      arrays.types.push_back(pieces[i].type.handle());
    }
    return {buffer.data(), arrays.counts.as(form_.large_count),
            arrays.displacements.as(form_.large_count || (typed_ && neighbourly_)),
            typed_ ? Word(arrays.types.data()) : Word(common.type.handle())};
  }

  [[nodiscard]] std::vector<Stream> data_of(const std::vector<Edge>& edges) const {
    std::vector<Stream> streams;
    for (const Edge& edge : edges) {
      const Count bytes = edge.from == kNobody ? 0 : leaves(edge) * leaf_.size;
      streams.push_back(contents(identity(edge), bytes));
    }
    return streams;
  }

  void fill() override {
    send_.fill(sends_ ? data_of(edges_.out) : std::vector<Stream>());
    std::vector<Stream> already;
    if (overlaid_ && !from_root_) {
      already.resize(personal_ ? 0 : comm_.rank);
      for (const Stream& stream : data_of(edges_.out)) {
        already.push_back(stream);
      }
    }
    receive_.fill(already);
  }

  void verify() override {
    send_.expect(sends_ ? data_of(edges_.out) : std::vector<Stream>());
    receive_.expect(receives_ ? data_of(edges_.in) : std::vector<Stream>());
  }

  const bool gathers_;
  const bool broadcasts_;
  const bool from_root_;
  const bool personal_;  // Each destination gets data of its own.
  const bool neighbourly_;
  const bool typed_;
  const bool irregular_;
  const bool overlaid_;  // This rank passes MPI_IN_PLACE.
  const Sizer size_;
  const Type leaf_;
  const Count granule_;  // Irregular pieces are multiples of this many leaves.
  const Count fewest_ = bare_bug(situation_ + " with empty pieces") ? 1 : 0;
  Edges edges_;
  Random local_;
  bool sends_ = false;
  bool receives_ = false;
  Arrays sending_;
  Arrays receiving_;
};

}  // namespace

std::unique_ptr<Collective> make_movement(const std::string& name, const Scene& scene,
                                          Random& shared) {
  return std::make_unique<Movement>(name, scene, shared);
}
