// A collective file call comes after the collective writes before it, also when it is split. OMPIO
// returns from such a write while an aggregator still holds the data.
#include <catch2/catch.hpp>

#include "file.h"

namespace {

constexpr int kRounds = 24;
constexpr Count kSmall = 16;

// Each rank has a slot of the file in each round, and writes a little at its start.
struct Slots {
  [[nodiscard]] Count start(int round, int rank) const {
    return (round * world.size + rank) * large_size();
  }

  // The ranks take turns to be the only large one, and then all are.
  [[nodiscard]] Count second_size(int round, int rank) const {
    const int turn = round % (world.size + 1);
    return turn == rank || turn == world.size ? large_size() : kSmall;
  }

  void write_little(int round) {
    Buffer little(pattern(round, kSmall));
    file.access(shared.pick({"#_all", "#_at_all"}), "write", start(round, world.rank), little,
                shared);
  }

  const Comm world;
  Random shared;
  Stream contents = Stream(start(kRounds, 0), '\0');
  File file{world, contents, "enable"};
};

}  // namespace

TEST_CASE_METHOD(Slots, "a collective read sees the collective write before it", "[files]") {
  for (int round = 0; round < kRounds; ++round) {
    step("round", round);
    Buffer in(second_size(round, world.rank));
    write_little(round);
    file.access(shared.pick({"#_all", "#_at_all"}), "read", start(round, world.rank), in, shared);
    in.expect({pattern(round, kSmall) + Stream(in.bytes() - kSmall, '\0')});
  }
  file.close();
}

TEST_CASE_METHOD(Slots, "a collective write replaces the collective write before it", "[files]") {
  for (int round = 0; round < kRounds; ++round) {
    for (int rank = 0; rank < world.size; ++rank) {
      const Stream data = pattern(kRounds + round, second_size(round, rank));
      contents.replace(start(round, rank), data.size(), data);
    }
    Buffer out(contents.substr(start(round, world.rank), second_size(round, world.rank)));
    write_little(round);
    file.access(shared.pick({"#_all", "#_at_all"}), "write", start(round, world.rank), out, shared);
  }
  REQUIRE(file.close().compare(contents) == 0);
}

TEST_CASE_METHOD(Slots, "a collective read sees the ordered write before it", "[files]") {
  for (int round = 0; round < kRounds; ++round) {
    step("round", round);
    Buffer out(pattern(round, kSmall));
    Buffer in(second_size(round, world.rank));
    file.access("#_ordered", "write", 0, out, shared);
    file.access("#_at_all", "read", (round * world.size + world.rank) * kSmall, in, shared);
    REQUIRE(in.packed().starts_with(out.packed()));
  }
  file.close();
}

TEST_CASE_METHOD(Slots, "an atomic read sees the collective write before the switch", "[files]") {
  for (int round = 0; round < kRounds; ++round) {
    step("round", round);
    Buffer in(kSmall);
    write_little(round);
    MPI_File_set_atomicity(file.handle, 1);
    file.access("#_at_all", "read", start(round, world.rank), in, shared);
    in.expect({pattern(round, kSmall)});
    MPI_File_set_atomicity(file.handle, 0);
  }
  file.close();
}

TEST_CASE_METHOD(Slots, "a write that one rank retries leaves no split call waiting", "[files]") {
  MPI_File_set_errhandler(file.handle, MPI_ERRORS_RETURN);
  if (world.rank == world.last()) {
    REQUIRE(MPI_File_write_all(file.handle, "", 1, MPI_DATATYPE_NULL, MPI_STATUS_IGNORE) !=
            MPI_SUCCESS);
  }
  write_little(0);
  Buffer in(world.rank == world.last() ? large_size() : kSmall);
  file.access("#_at_all", "read", start(0, world.rank), in, shared);
  REQUIRE(in.packed().starts_with(pattern(0, kSmall)));
  file.close();
}
