// However a communicator was made, its split messages stay apart from those of all others.
#include <catch2/catch.hpp>
#include <list>

#include "buffer.h"

namespace {

struct Everyone {
  Everyone() { MPI_Comm_group(MPI_COMM_WORLD, &group); }
  ~Everyone() { MPI_Group_free(&group); }

  MPI_Group group = MPI_GROUP_NULL;
};

}  // namespace

TEST_CASE_METHOD(Everyone, "twins from every constructor do not mix", "[communicators]") {
  const Comm world;
  const Comm bridge = Comm::bridge();
  const std::vector<int> zeros(world.size, 0);
  const std::array ones{1, 1};
  const std::array shape{world.size, 1};
  const std::array first_only{1, 0};
  const int next = world.next();
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Cart_create(world, 2, shape.data(), ones.data(), 0, &made);
  const Comm grid(made);
  const std::vector<std::pair<std::string, Arguments>> constructors{
      {"Comm_dup", {world}},
      {"Comm_dup_with_info", {world, MPI_INFO_NULL}},
      {"Comm_idup", {world}},
      {"Comm_idup_with_info", {world, MPI_INFO_NULL}},
      {"Comm_split", {world, world.rank % 2, -world.rank}},
      {"Comm_split_type", {world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL}},
      {"Comm_create", {world, group}},
      {"Comm_create_group", {world, group, 5}},
      {"Comm_create_from_group", {group, "twins", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL}},
      {"Cart_create", {world, 2, shape.data(), ones.data(), 1}},
      {"Cart_sub", {grid, first_only.data()}},
      {"Graph_create", {world, world.size, zeros.data(), zeros.data(), 0}},
      {"Dist_graph_create",
       {world, 1, &world.rank, ones.data(), &next, ones.data(), MPI_INFO_NULL, 0}},
      {"Dist_graph_create_adjacent",
       {world, 1, &world.rank, ones.data(), 1, &world.rank, ones.data(), MPI_INFO_NULL, 0}},
      {"Intercomm_merge", {bridge, bridge.side}},
      {"Intercomm_merge", {bridge, 0}},
      {"Comm_dup", {MPI_COMM_SELF}},
  };
  std::list<Comm> comms;
  for (const auto& [name, arguments] : constructors) {
    for (int twin = 0; twin < 2 && available(name) && !bare_bug(name); ++twin) {
      step(name);
      MPI_Request request = MPI_REQUEST_NULL;
      call(name, arguments + Arguments{&made, &request});
      wait_for(request);
      comms.emplace_back(made);
    }
  }

  step("a message on each, all with one tag, received in reverse");
  std::vector<Buffer> out;
  std::vector<MPI_Request> requests;
  for (const Comm& comm : comms) {
    out.emplace_back(pattern(out.size(), large_size() + std::ssize(out)));
    MPI_Isend(SPAN(out.back()), comm.next(), 0, comm, &requests.emplace_back());
  }
  auto sent = out.rbegin();
  for (auto comm = comms.rbegin(); comm != comms.rend(); ++comm, ++sent) {
    Buffer in(2 * large_size());
    MPI_Recv(SPAN(in), comm->previous(), 0, *comm, MPI_STATUS_IGNORE);
    in.expect({sent->packed()});
  }
  wait_for(requests);
}

TEST_CASE("communicators that descend from an intercommunicator work", "[communicators]") {
  const Comm bridge = Comm::bridge();
  MPI_Group local = MPI_GROUP_NULL;
  MPI_Comm_group(bridge, &local);
  const std::vector<std::pair<std::string, Arguments>> constructors{
      {"Comm_dup", {bridge}},
      {"Comm_idup", {bridge}},
      {"Comm_split", {bridge, 0, -bridge.rank}},
      {"Comm_create", {bridge, local}},
  };
  for (const auto& [name, arguments] : constructors) {
    if (bare_bug(name + " on bridge")) {
      continue;
    }
    step(name);
    MPI_Comm made = MPI_COMM_NULL;
    MPI_Request request = MPI_REQUEST_NULL;
    call(name, arguments + Arguments{&made, &request});
    wait_for(request);
    exchange_with_all(Comm(made, bridge.side));
  }
  MPI_Group_free(&local);
}

TEST_CASE_METHOD(Everyone, "ranks that were left out agree on later communicators",
                 "[communicators]") {
  const Comm world;
  MPI_Group rest = MPI_GROUP_NULL;
  const int left_out = 0;
  MPI_Group_excl(group, 1, &left_out, &rest);
  for (const std::string name : {"Comm_create_group", "Comm_create", "Comm_split"}) {
    step(name);
    MPI_Comm made = MPI_COMM_NULL;
    if (name == "Comm_split") {
      MPI_Comm_split(world, world.rank == left_out ? MPI_UNDEFINED : 0, 0, &made);
    } else if (name == "Comm_create") {
      MPI_Comm_create(world, rest, &made);
    } else if (world.rank != left_out) {
      MPI_Comm_create_group(world, rest, 0, &made);
    }
    if (made != MPI_COMM_NULL) {
      exchange_with_all(Comm(made));
    }
    exchange_with_all(Comm::duplicate());
    exchange_with_all(Comm::bridge());
  }
  MPI_Group_free(&rest);
}
