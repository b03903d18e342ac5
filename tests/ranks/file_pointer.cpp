// The shared pointer after calls of gigabytes. They read an empty file, which moves the pointer but
// no data, so that there can be many. tests/rescue has a few that move data, and the split
// collective form, which OMPIO never completes at the end of a file.
#include <catch2/catch.hpp>
#include <cstdlib>
#include <memory>

#include "file.h"

namespace {

constexpr Count kGiB = Count{1} << 30;
constexpr Count kItem = 24;  // No divisor of 2^32.

Count any_items(Random& random, int ranks) {
  return random.pick({Count{0}, Count{1000}, Count{1000}, 2 * kGiB / ranks + kItem,
                      2 * kGiB / ranks, kGiB, 3 * kGiB, 5 * kGiB}) /
         kItem;
}

}  // namespace

TEST_CASE("the shared pointer keeps count of gigabytes", "[far-pointer]") {
  const Comm comm = Comm::reversed();
  const bool is_sequential = GENERATE(false, true);
  // Only OMPIO tells the position in a sequential file.
  const bool can_ask = !is_sequential || !options.library.ends_with("romio");
  const Type item = Type::made_by("Type_contiguous", {kItem, MPI_BYTE});
  const std::unique_ptr<void, decltype(&std::free)> room(std::malloc(5 * kGiB), std::free);
  File file(comm, {}, "disable", MPI_MODE_RDONLY | (is_sequential ? MPI_MODE_SEQUENTIAL : 0));
  MPI_File_set_errhandler(file.handle, MPI_ERRORS_ARE_FATAL);
  if (!is_sequential) {
    MPI_Info hints = MPI_INFO_NULL;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "romio_cb_read", "disable");  // The lower ranks then run ahead.
    MPI_File_set_view(file.handle, 0, item.handle(), item.handle(), "native", hints);
    MPI_Info_free(&hints);
  }
  Random shared;
  Count items = 0;
  for (int round = 0; round < options.rounds; ++round) {
    for (int calls = 1 + shared.below(4); calls > 0; --calls) {
      const std::string way = shared.one_in(4) ? "shared" : "ordered";
      step(way, "round", round);
      Count mine = 0;
      for (int rank = 0; rank < comm.size; ++rank) {
        const Count its = shared.one_in(2) ? any_items(shared, comm.size) : 1;
        items += its;
        mine = rank == comm.rank ? its : mine;
      }
      MPI_Status status;
      call("File_read_" + way, {file.handle, room.get(), mine, item.handle(), &status});
    }
    MPI_Barrier(comm);
    if (MPI_Offset position = 0; can_ask) {
      MPI_File_get_position_shared(file.handle, &position);
      REQUIRE(position == (is_sequential ? items * kItem : items));
    }
    MPI_Barrier(comm);
  }
  file.close();
}

TEST_CASE("with no shared pointer, ordered writes go whole and keep their order", "[no-pointer]") {
  const Comm world;
  Random random;
  File file(world, {}, "automatic", MPI_MODE_WRONLY);
  Stream expected;
  for (int round = 0; round < 3; ++round) {
    for (int rank = 0; rank < world.size; ++rank) {
      expected += pattern(round * world.size + rank, large_size());
    }
    Buffer data(pattern(round * world.size + world.rank, large_size()));
    file.access("#_ordered", "write", 0, data, random);
  }
  REQUIRE(file.close().compare(expected) == 0);
}
