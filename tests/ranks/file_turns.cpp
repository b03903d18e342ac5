// File calls that must be one step, however many chunks they take.
#include <algorithm>
#include <catch2/catch.hpp>
#include <filesystem>

#include "file.h"

namespace {

constexpr int kRecords = 30;

// A record is a run of one byte, from which its length follows.
Count length_of_record(unsigned char name) { return name % 3 == 0 ? 5 : 20 * options.limit + name; }

bool has_lock_file() {
  return std::ranges::any_of(std::filesystem::directory_iterator("."), [](const auto& entry) {
    return entry.path().filename().string().starts_with(".sluice");
  });
}

}  // namespace

TEST_CASE("records that ranks append at once stay in one piece", "[files]") {
  const Comm world;
  Random random = Random().fork(world.rank);
  File file(world, {});
  for (int record = 0; record < kRecords; ++record) {
    const auto name = static_cast<char>(world.rank * kRecords + record);
    Buffer data(Stream(length_of_record(name), name));
    REQUIRE(file.access(random.pick({"#_shared", "i#_shared"}), "write", 0, data, random) ==
            data.bytes());
  }
  const Stream contents = file.close();
  std::vector<int> appended(world.size);
  for (std::size_t start = 0; start < contents.size();) {
    const auto name = static_cast<unsigned char>(contents[start]);
    const auto end = std::min(contents.find_first_not_of(contents[start], start), contents.size());
    REQUIRE(static_cast<Count>(end - start) == length_of_record(name));
    REQUIRE(name % kRecords == appended.at(name / kRecords)++);
    start = end;
  }
  REQUIRE(std::ranges::count(appended, kRecords) == world.size);
  REQUIRE(!has_lock_file());
}

TEST_CASE("ranks that read at the shared pointer get whole records", "[files]") {
  const Comm world;
  const Count length = 10 * options.limit + 1;
  const int records = world.size * kRecords;
  Stream contents;
  for (int record = 0; record < records; ++record) {
    contents.append(length, static_cast<char>(record));
  }
  Random random = Random().fork(world.rank);
  File file(world, contents, "automatic", MPI_MODE_RDONLY);
  std::vector<int> readers(records);
  for (int record = 0; record < kRecords; ++record) {
    Buffer data(length);
    REQUIRE(file.access(random.pick({"#_shared", "i#_shared"}), "read", 0, data, random) == length);
    const char name = data.packed()[0];
    data.expect({Stream(length, name)});
    ++readers.at(static_cast<unsigned char>(name));
  }
  file.close();
  MPI_Allreduce(MPI_IN_PLACE, readers.data(), records, MPI_INT, MPI_SUM, world);
  REQUIRE(std::ranges::count(readers, 1) == records);
}

TEST_CASE("in atomic mode a read sees all of a write or none", "[files]") {
  if (bare_bug("atomic file")) {
    return;
  }
  const Comm world;
  const Count size = 20 * options.limit;
  Random random;
  File file(world, Stream(size, '\0'));
  MPI_File_set_atomicity(file.handle, 1);
  for (char round = 1; round <= 60; ++round) {
    const std::string way = random.pick({"#_at", "i#_at"});
    const bool writes = world.rank == 0;
    // The last rank's read is small, but lies across two chunks.
    const bool is_small = world.rank == world.last() && round % 2 == 0;
    Buffer data(Stream(is_small ? 8 : size, round));
    MPI_Barrier(world);
    file.access(way, writes ? "write" : "read", is_small ? 10 * options.limit - 4 : 0, data,
                random);
    const Stream seen = data.packed();
    REQUIRE(seen.find_first_not_of(seen[0]) == Stream::npos);
  }
  file.close();
}

TEST_CASE("with nowhere to put a lock, an atomic call goes whole", "[no-lock]") {
  const Comm world;
  std::filesystem::create_directory("gone");
  MPI_File file = MPI_FILE_NULL;
  MPI_File_open(world, "gone/file", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
  MPI_File_set_atomicity(file, 1);
  MPI_Barrier(world);
  if (world.rank == 0) {
    std::filesystem::remove_all("gone");
  }
  MPI_Barrier(world);
  Buffer out(pattern(world.rank, large_size()));
  Buffer in(large_size());
  MPI_File_write_at_all(file, world.rank * large_size(), SPAN(out), MPI_STATUS_IGNORE);
  MPI_Barrier(world);  // OMPIO's aggregator may not have written yet.
  MPI_File_read_at(file, world.rank * large_size(), SPAN(in), MPI_STATUS_IGNORE);
  in.expect({out.packed()});
  MPI_File_close(&file);
}
