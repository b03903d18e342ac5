// Every collective, in every form, on every kind of communicator.
#include <dlfcn.h>

#include <algorithm>
#include <catch2/catch.hpp>

#include "../transport/transport.h"
#include "collective.h"
#include "programs.h"

namespace {

void run_every_collective(const Comm& comm, bool in_place, Random shared) {
  for (const auto& [name, form] : collectives_on(comm)) {
    make_collective(name, {comm, form, above_limit, in_place}, shared)->run();
  }
}

Comm grid(std::vector<int> shape, int periodic) {
  const int dimensions = static_cast<int>(shape.size());
  const std::vector<int> periods(dimensions, periodic);
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Dims_create(Comm().size, dimensions, shape.data());
  MPI_Cart_create(MPI_COMM_WORLD, dimensions, shape.data(), periods.data(), 0, &made);
  return {periodic != 0 && std::ranges::min(shape) < 3 ? "torus" : "grid", made};
}

Comm star() {
  const Comm world;
  std::vector<int> ends{world.last()};
  std::vector<int> edges;
  for (int rank = world.last(); rank > 0; --rank) {
    edges.push_back(rank);
    ends.push_back(ends.back() + 1);
  }
  edges.resize(2 * edges.size(), 0);
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Graph_create(world, world.size, ends.data(), edges.data(), 0, &made);
  return {"graph", made};
}

// A directed graph with loops and, if asked, several edges between one pair.
Comm tangle(Random shared, int most_per_pair) {
  const Comm world;
  std::vector<int> sources;
  std::vector<int> destinations;
  for (const int pair : shared.permutation(world.size * world.size)) {
    for (int edges = shared.below(most_per_pair + 1); edges > 0; --edges) {
      if (pair / world.size == world.rank) {
        destinations.push_back(pair % world.size);
      }
      if (pair % world.size == world.rank) {
        sources.push_back(pair / world.size);
      }
    }
  }
  const std::vector<int> weights(sources.size() + destinations.size() + 1, 1);
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Dist_graph_create_adjacent(world, static_cast<int>(sources.size()), sources.data(),
                                 weights.data(), static_cast<int>(destinations.size()),
                                 destinations.data(), weights.data(), MPI_INFO_NULL, 0, &made);
  return {most_per_pair > 1 ? "multigraph" : "graph", made};
}

Count calls_so_far() {
  const auto totals =
      reinterpret_cast<decltype(&transport_totals)>(dlsym(RTLD_DEFAULT, "transport_totals"));
  REQUIRE(totals != nullptr);
  return totals().calls;
}

}  // namespace

// Several are pending at once, among blocking ones, and each rank finishes them in its own order.
void run_random_collectives(const Comm& comm, Random shared, int batches) {
  const auto calls = collectives_on(comm);
  for (int batch = 0; batch < batches; ++batch) {
    std::vector<std::unique_ptr<Collective>> pending;
    for (int left = 1 + shared.below(4); left > 0; --left) {
      const auto [name, form] = shared.pick(calls);
      const Scene scene{comm, form, around_limit, shared.one_in(3)};
      pending.push_back(make_collective(name, scene, shared));
      pending.back()->start();
    }
    for (const int i : shared.fork(comm.rank).permutation(static_cast<int>(pending.size()))) {
      pending[i]->finish();
    }
  }
}

TEST_CASE("every collective", "[collectives]") {
  run_every_collective(Comm(), false, Random().fork(0));
}

TEST_CASE("every collective in place", "[collectives]") {
  run_every_collective(Comm::reversed(), true, Random().fork(1));
}

TEST_CASE("ranks with and without small pieces stay in step", "[collectives]") {
  Random shared;
  for (int round = 0; round < options.rounds; ++round) {
    for (const char* name : {"Alltoallv", "Alltoallw", "Allreduce"}) {
      make_collective(name, {Comm(), {Mode::nonblocking}, above_limit, true}, shared)->run();
    }
  }
}

TEST_CASE("in place, a small piece keeps its type's offset beside a large one", "[collectives]") {
  static constexpr int kOffset = 1 << 28;  // Far enough for a slip to fault.
  const Comm world;
  const Type shifted = Type::made_by("Type_create_indexed_block", {1, 1, &kOffset, MPI_INT});
  const int room = static_cast<int>(options.limit);
  for (const bool is_typed : {false, true}) {
    std::vector<int> data(Count{room} * world.size, world.rank);
    std::vector<int> expected = data;
    std::vector<int> counts;
    std::vector<int> starts;
    for (int peer = 0; peer < world.size; ++peer) {
      counts.push_back(std::max(peer, world.rank) == world.last() ? room : 2);
      starts.push_back(peer * room * (is_typed ? 4 : 1));
      std::fill_n(&expected[Count{peer} * room], counts.back(), peer);
    }
    const std::vector<MPI_Datatype> types(world.size, shifted.handle());
    const Arguments side{counts.data(), starts.data(),
                         is_typed ? Word(types.data()) : Word(shifted.handle())};
    call(is_typed ? "Alltoallw" : "Alltoallv", Arguments{MPI_IN_PLACE} + side +
                                                   Arguments{data.data() - kOffset} + side +
                                                   Arguments{world});
    REQUIRE(data == expected);
  }
}

TEST_CASE("a long broadcast may be strided on some ranks only", "[collectives]") {
  constexpr Count kRuns = 17000;
  if (options.limit < 65536) {
    return;  // Too many chunks.
  }
  const Comm world;
  const Layout strided = plain(1, Type::made_by("Type_vector", {kRuns, 1000, 1003, MPI_BYTE}));
  for (const int root : {0, 1}) {
    const Stream contents = pattern(root, strided.bytes());
    Buffer data(world.rank == 0 ? strided : plain(strided.bytes()),
                world.rank == root ? contents : Stream());
    MPI_Bcast(SPAN(data), root, world);
    data.expect({contents});
  }
}

TEST_CASE("every collective on one process", "[collectives]") {
  run_every_collective(Comm(MPI_COMM_SELF), false, Random().fork(2));
}

TEST_CASE("every collective between two groups", "[intercomm]") {
  run_every_collective(Comm::bridge(), false, Random().fork(3));
}

TEST_CASE("random collectives between two groups", "[intercomm]") {
  run_random_collectives(Comm::bridge(), Random().fork(4), options.rounds);
}

TEST_CASE("random collectives", "[collectives]") {
  run_random_collectives(Comm(), Random().fork(5), 2 * options.rounds);
}

TEST_CASE("a pending collective outlives its types, operation and communicator", "[collectives]") {
  Random shared;
  for (const auto& [name, form] : collectives_on(Comm())) {
    if (form.mode == Mode::blocking || form.large_count ||
        bare_bug(form.of(name) + " freed early")) {
      continue;
    }
    Comm comm = Comm::reversed();
    const auto collective = make_collective(name, {comm, form, above_limit}, shared);
    collective->start();
    collective->free_handles();
    if (!bare_bug("communicator freed under a collective")) {
      MPI_Comm_free(&comm.handle);
    }
    const Comm successor = Comm::duplicate();
    collective->finish();
  }
}

TEST_CASE("every neighbourhood collective on a grid", "[neighbours]") {
  run_every_collective(grid({0, 0}, 0), false, Random().fork(0));
  run_every_collective(grid({0}, 1), false, Random().fork(1));
}

TEST_CASE("every neighbourhood collective on a graph", "[neighbours]") {
  run_every_collective(star(), false, Random().fork(2));
  run_every_collective(tangle(Random(), 1), false, Random().fork(3));
  run_random_collectives(tangle(Random().fork(4), 1), Random().fork(5), options.rounds);
}

TEST_CASE("a neighbour on both sides of a narrow torus", "[neighbours]") {
  run_every_collective(grid({0, 1}, 1), false, Random().fork(6));
}

TEST_CASE("several edges between one pair", "[neighbours]") {
  run_every_collective(tangle(Random(), 2), false, Random().fork(7));
}

TEST_CASE("a small collective reaches the MPI as one call", "[idle]") {
  Random shared;
  for (const Comm& comm : {Comm(), Comm::bridge(), grid({0}, 0)}) {
    for (const auto& [name, form] : collectives_on(comm)) {
      // Before MPI 4, which sessions mark, Sluice runs the persistent forms itself.
      if (form.mode == Mode::persistent && !available("Session_init")) {
        continue;
      }
      const auto collective = make_collective(name, {comm, form, tiny}, shared);
      const Count before = calls_so_far();
      collective->start();
      collective->finish();
      REQUIRE(calls_so_far() - before == 1);
    }
  }
}

TEST_CASE("at the default limit, a small collective file call gains no message", "[default]") {
  const std::string name = GENERATE("MPI_File_write_ordered", "MPI_File_write_all");
  MPI_File file = MPI_FILE_NULL;
  MPI_File_open(MPI_COMM_WORLD, "small", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
  const auto calls_in = [&](void* write) {
    const Count before = calls_so_far();
    reinterpret_cast<decltype(&MPI_File_write)>(write)(file, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE);
    return calls_so_far() - before;
  };
  // The MPI may make calls of its own, and more of them the first time.
  void* const find = dlsym(RTLD_DEFAULT, "sluice_mpi_function");
  void* const past_sluice = reinterpret_cast<void* (*)(const char*)>(find)(("P" + name).c_str());
  void* const through_sluice = dlsym(RTLD_DEFAULT, name.c_str());
  calls_in(past_sluice);
  const Count usual = calls_in(past_sluice);
  REQUIRE(calls_in(through_sluice) == usual);
  REQUIRE(calls_in(through_sluice) == usual);
  MPI_File_close(&file);
}

TEST_CASE("a message below the limit reaches the MPI as one call at each end", "[idle]") {
  const Comm world;
  Buffer out(pattern(0, options.limit - 1));
  for (const char* send : {"Send", "Ssend", "Rsend"}) {
    step(send);
    Buffer in(out.bytes());
    MPI_Request request = MPI_REQUEST_NULL;
    const Count before = calls_so_far();
    MPI_Irecv(SPAN(in), world.previous(), 0, world, &request);
    MPI_Barrier(world);
    call(send, out.arguments() + Arguments{world.next(), 0, world});
    wait_for(request);
    REQUIRE(calls_so_far() - before == 2);
    in.expect({out.packed()});
  }
}
