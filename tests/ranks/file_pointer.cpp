// File pointers and offsets that an MPI keeps in an int, or not at all.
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

// Its blocks start 2 GiB apart. Open MPI 3.1 runs out of memory on a block that long.
Type filetype_of(int blocks, Count words) {
  const Type block = Type::made_by("Type_contiguous", {words, MPI_UINT64_T});
  return Type::made_by("Type_create_hvector", {blocks, 1, 2 * kGiB, block.handle()});
}

Stream file_range(Count first, Count length) {
  Stream bytes(length, '\0');
  std::ifstream(kPath, std::ios::binary).seekg(first).read(bytes.data(), length);
  return bytes;
}

}  // namespace

// Reading an empty file moves the pointer but no data. tests/rescue has calls that move data, and
// the split collective form, which OMPIO never completes at the end of a file.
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

// Parallel HDF5 makes such views. As an int, their number of etypes is 128 or negative.
TEST_CASE("a filetype may have more etypes than an int can count", "[files]") {
  const Comm world;
  const int blocks = GENERATE(4, 2);
  const Type filetype = filetype_of(blocks, kGiB / 8 + 4);
  Random random;
  for (const char* way : {"#_at", "#_at_all", "i#_at", "#_at_all_begin", "#_all"}) {
    step(way, blocks);
    File file(world, {});
    MPI_File_set_view(file.handle, world.rank * large_size(), MPI_BYTE, filetype.handle(), "native",
                      MPI_INFO_NULL);
    MPI_File_seek(file.handle, 7, MPI_SEEK_SET);
    Buffer out(pattern(world.rank, large_size()));
    Buffer in(large_size());
    file.access(way, "write", 0, out, random);
    MPI_File_sync(file.handle);
    MPI_Barrier(world);
    file.access(way, "read", 0, in, random);
    in.expect({out.packed()});
    REQUIRE(file.position() == (has(way, "_at") ? 7 : large_size()));
    REQUIRE(file.close().compare(world.rank * large_size(), large_size(), out.packed()) == 0);
  }
}

TEST_CASE("with such a filetype, a call at the shared pointer goes whole", "[whole-filetype]") {
  const Comm world;
  const Type filetype = filetype_of(4, kGiB / 8 + 4);
  const Stream contents = pattern(0, large_size());
  File file(world, contents);
  MPI_File_set_view(file.handle, 0, MPI_BYTE, filetype.handle(), "native", MPI_INFO_NULL);
  if (world.rank == 0) {
    Random random;
    Buffer in(large_size());
    file.access("#_shared", "read", 0, in, random);
    in.expect({contents});
  }
  file.close();
}

TEST_CASE("a call may reach past the first 2 GiB of a filetype", "[files]") {
  const Comm world;
  const Count tail_words = 2 * options.limit / 8;
  const Count block_words = 2 * kGiB / 8 - tail_words / 2;
  const Type filetype = filetype_of(3, block_words);
  const Stream data = pattern(0, 8 * (4 * tail_words));
  File file(world, {});
  MPI_File_set_view(file.handle, 0, MPI_UINT64_T, filetype.handle(), "native", MPI_INFO_NULL);
  if (world.rank == 0) {
    Random random;
    Buffer out(plain(4 * tail_words, MPI_UINT64_T), data);
    file.access("#_at", "write", block_words - tail_words, out, random);
  }
  MPI_File_close(&file.handle);
  if (world.rank == 0) {
    const Stream written = file_range(8 * (block_words - tail_words), 8 * tail_words) +
                           file_range(2 * kGiB, 8 * (3 * tail_words));
    REQUIRE(written.compare(data) == 0);
  }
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
