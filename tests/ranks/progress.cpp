// A rank that sits in another blocking call must still serve its split messages. A miss hangs.
#include <catch2/catch.hpp>
#include <functional>

#include "collective.h"

namespace {

constexpr int kA = 0;
constexpr int kB = 1;
constexpr int kAside = 99;

// Calls that A may not leave before B has entered, and mostly the other way round too.
class Obstacles {
 public:
  Obstacles() {
    void* base = nullptr;
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, world, &base, &window_);
  }
  ~Obstacles() { MPI_Win_free(&window_); }

  std::vector<std::pair<const char*, std::function<void()>>> all() {
    return {
        {"Barrier", [this] { MPI_Barrier(world); }},
        {"Allreduce", [this] { allreduce(8); }},
        {"a split Allreduce", [this] { allreduce(large_size()); }},
        {"Comm_dup", [] { Comm::duplicate(); }},
        {"Comm_split", [] { Comm::reversed(); }},
        {"Win_fence", [this] { MPI_Win_fence(0, window_); }},
        {"Win_allocate", [] { Obstacles(); }},
        {"file I/O", [this] { write_file(); }},
        {"Recv", [this] { handshake(false); }},
        {"Probe", [this] { handshake(true); }},
        {"Ssend", [this] { send_synchronously(); }},
        {"Reduce", [this] { reduce_to_b(); }},
    };
  }

  // B holds a lock while it does `holding`, and A needs that lock after `before`.
  void contend(const std::function<void()>& before, const std::function<void()>& holding) {
    if (world.rank == kB) {
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, kB, 0, window_);
    }
    MPI_Barrier(world);
    if (char byte = 0; world.rank == kA) {
      before();
      MPI_Win_lock(MPI_LOCK_EXCLUSIVE, kB, 0, window_);
      MPI_Get(&byte, 1, MPI_BYTE, kB, 0, 1, MPI_BYTE, window_);
      MPI_Win_unlock(kB, window_);
    } else if (world.rank == kB) {
      holding();
      MPI_Win_unlock(kB, window_);
    }
    MPI_Barrier(world);
  }

  const Comm world;

 private:
  void allreduce(Count bytes) {
    Buffer buffer(bytes);
    MPI_Allreduce(MPI_IN_PLACE, SPAN(buffer), MPI_BOR, world);
  }

  // As long as goes whole, so that the MPI's own send waits for the root.
  void reduce_to_b() {
    Buffer data(options.limit);
    Buffer result(options.limit);
    MPI_Reduce(data.data(), SPAN(result), MPI_BOR, kB, world);
  }

  void send_synchronously() {
    for (const auto& [from, to] : {std::pair{kA, kB}, std::pair{kB, kA}}) {
      if (world.rank == from) {
        MPI_Ssend(nullptr, 0, MPI_BYTE, to, kAside, world);
      } else if (world.rank == to) {
        MPI_Recv(nullptr, 0, MPI_BYTE, from, kAside, world, MPI_STATUS_IGNORE);
      }
    }
  }

  void write_file() {
    MPI_File file = MPI_FILE_NULL;
    MPI_File_open(world, "progress.dat", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, world.rank, "x", 1, MPI_CHAR, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
  }

  void handshake(bool probe) {
    if (world.rank > kB) {
      return;
    }
    const int other = kA + kB - world.rank;
    MPI_Send(nullptr, 0, MPI_BYTE, other, kAside, world);
    if (probe) {
      MPI_Probe(other, kAside, world, MPI_STATUS_IGNORE);
    }
    MPI_Recv(nullptr, 0, MPI_BYTE, other, kAside, world, MPI_STATUS_IGNORE);
  }

  MPI_Win window_ = MPI_WIN_NULL;
};

// The steps of A and of B; "|" is the obstacle, which the other ranks join.
using Script = std::vector<std::string>;
const std::vector<std::array<Script, 2>> kPatterns{
    {{{"Irecv", "|", "Wait"}, {"Send", "|"}}},
    {{{"Irecv", "|", "Wait"}, {"Ssend", "|"}}},
    {{{"Isend", "|", "Wait", "|"}, {"|", "Irecv", "|", "Wait"}}},
    {{{"Isend", "|", "Wait"}, {"Recv", "|"}}},
    {{{"Issend", "|", "Wait"}, {"Recv", "|"}}},
};

// One end of a message between A and B.
struct Actor {
  void act(const std::string& name) {
    if (name == "Wait") {
      wait_for(request);
      return;
    }
    if (name.ends_with("end")) {
      buffer.fill({pattern(0, buffer.bytes())});
    }
    const Word outcome = name == "Recv" ? Word(MPI_STATUS_IGNORE) : Word(&request);
    call(name, buffer.arguments() + Arguments{kA + kB - Comm().rank, 0, MPI_COMM_WORLD, outcome});
  }

  void verify() const { buffer.expect({pattern(0, Comm().rank <= kB ? buffer.bytes() : 0)}); }

  Buffer buffer;
  MPI_Request request = MPI_REQUEST_NULL;
};

}  // namespace

TEST_CASE_METHOD(Obstacles, "messages move while a rank is in another call", "[progress]") {
  for (const auto& [obstacle, block] : all()) {
    for (const auto& scripts : kPatterns) {
      for (const Count size : {large_size(), kUnbuffered}) {
        step(scripts[kA][0], "against", scripts[kB][0], "across", obstacle, size);
        Actor actor{Buffer(size)};
        for (const std::string& name : scripts.at(world.rank == kA ? kA : kB)) {
          if (name == "|") {
            block();
          } else if (world.rank <= kB) {
            actor.act(name);
          }
        }
        actor.verify();
      }
    }
  }
}

TEST_CASE_METHOD(Obstacles, "messages move while a rank waits for a lock", "[lock]") {
  for (const auto& names : {std::pair{"Irecv", "Ssend"}, std::pair{"Isend", "Recv"}}) {
    step(names.first, "against", names.second);
    Actor actor{Buffer(kUnbuffered)};
    contend([&] { actor.act(names.first); }, [&] { actor.act(names.second); });
    actor.act("Wait");
    actor.verify();
  }
}

TEST_CASE_METHOD(Obstacles, "collectives move while a rank is in another call", "[progress]") {
  const Comm comm = Comm::duplicate();
  Random shared;
  for (const auto& [obstacle, block] : all()) {
    for (const char* name : {"Bcast", "Allreduce", "Alltoallv"}) {
      step("across", obstacle);
      const auto collective =
          make_collective(name, {comm, {Mode::nonblocking}, above_limit}, shared);
      collective->start();
      if (world.rank == kA) {
        block();
        collective->finish();
      } else {
        collective->finish();
        block();
      }
    }
  }
}
