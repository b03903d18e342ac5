#include "mpi/topology.hpp"

#include <unordered_map>

#include "mpi/failure.hpp"
#include "mpi/shape.hpp"

namespace sluice {
namespace {

int topology_of(MPI_Comm comm) {
  int topology = MPI_UNDEFINED;
  if (looks_valid(comm, MPI_COMM_NULL)) real::Topo_test(comm, &topology);
  return topology;
}

// In a graph, the nth edge to a rank meets the nth edge from this one.
Partners numbered_by_repetition(const std::vector<int>& ranks) {
  Partners partners;
  std::unordered_map<int, int> seen;
  for (const int rank : ranks) partners.push_back({rank, seen[rank]++});
  return partners;
}

// On a grid, what leaves downwards arrives from above, even when both neighbours are one rank.
Neighbors grid_neighbors(MPI_Comm comm, int dimensions) {
  Neighbors neighbors;
  for (int dimension = 0; dimension < dimensions; ++dimension) {
    int below = 0;
    int above = 0;
    check(real::Cart_shift(comm, dimension, 1, &below, &above));
    const int upwards = 2 * dimension;
    const int downwards = upwards + 1;
    neighbors.sources.insert(neighbors.sources.end(), {{below, upwards}, {above, downwards}});
    neighbors.destinations.insert(neighbors.destinations.end(),
                                  {{below, downwards}, {above, upwards}});
  }
  return neighbors;
}

}  // namespace

Partners all_of(int ranks) {
  Partners partners(ranks);
  for (int rank = 0; rank < ranks; ++rank) partners[rank].rank = rank;
  return partners;
}

Degrees Degrees::of(MPI_Comm comm) {
  const int topology = topology_of(comm);
  int in = 0;
  int out = 0;
  if (topology == MPI_CART) {
    real::Cartdim_get(comm, &in);
    return {2 * in, 2 * in};
  }
  if (topology == MPI_GRAPH) {
    real::Graph_neighbors_count(comm, Shape::of(comm).rank, &in);
    return {in, in};
  }
  int weighted = 0;
  if (topology == MPI_DIST_GRAPH) real::Dist_graph_neighbors_count(comm, &in, &out, &weighted);
  return {in, out};
}

Neighbors Neighbors::of(MPI_Comm comm) {
  const int topology = topology_of(comm);
  require(topology != MPI_UNDEFINED, MPI_ERR_TOPOLOGY);
  const auto [in, out] = Degrees::of(comm);
  if (topology == MPI_CART) return grid_neighbors(comm, in / 2);

  // The spare entries keep the arrays from being null.
  std::vector<int> sources(in + 1);
  std::vector<int> destinations(out + 1);
  if (topology == MPI_GRAPH) {
    check(real::Graph_neighbors(comm, Shape::of(comm).rank, in, sources.data()));
    destinations = sources;
  } else {
    std::vector<int> weights(std::max(in, out) + 1);
    check(real::Dist_graph_neighbors(comm, in, sources.data(), weights.data(), out,
                                     destinations.data(), weights.data()));
  }
  sources.pop_back();
  destinations.pop_back();
  return {numbered_by_repetition(sources), numbered_by_repetition(destinations)};
}

}  // namespace sluice
