// MPI-IO: every way to read and write, checked against the file as the C++ library sees it.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "file.h"

namespace {

constexpr Count kHeader = 40;

// The ranks take turns through the file, a block each; or with no blocks, a region each.
struct View {
  Count block;
  Count region;
  int ranks;

  void set(MPI_File file, int rank, const Type& etype) const {
    Type filetype = etype;
    if (block > 0) {
      const Type run = Type::made_by("Type_contiguous", {block / etype.size, etype.handle()});
      filetype = Type::made_by("Type_create_resized", {run.handle(), 0, block * ranks});
    }
    MPI_File_set_view(file, place(rank, 0), etype.handle(), filetype.handle(), "native",
                      MPI_INFO_NULL);
  }

  [[nodiscard]] Count place(int rank, Count byte) const {
    return kHeader + (block == 0 ? rank * region + byte
                                 : (byte / block * ranks + rank) * block + byte % block);
  }

  void write(Stream& file, int rank, Count first, const Stream& data) const {
    for (Count done = 0; done < std::ssize(data);) {
      const Count run = block == 0 ? region : block - (first + done) % block;
      const Stream part = data.substr(done, run);
      file.replace(place(rank, first + done), part.size(), part);
      done += run;
    }
  }
};

void expect_moved(Count bytes, const Stream& data) {
  if (!data.empty() || !bare_bug("status of an empty collective file call")) {
    REQUIRE(bytes == std::ssize(data));
  }
}

// Ranks bring unequal sizes, write them and read them back. With no ints, the etype is basic.
void round_trip(const std::string& way, Sizer size, Count etype_ints, Random& shared,
                bool is_atomic = false) {
  const Comm world;
  const bool shared_pointer = has(way, "_shared") || has(way, "_ordered");
  if (bare_bug("file access by " + way)) {
    return;
  }
  const Type etype = etype_ints > 0 ? Type::made_by("Type_contiguous", {etype_ints, MPI_INT})
                                    : shared.pick<MPI_Datatype>({MPI_BYTE, MPI_INT, MPI_DOUBLE});
  std::vector<Stream> data;
  Count longest = 0;
  for (int rank = 0; rank < world.size; ++rank) {
    // Only one rank uses the shared pointer unordered, so that the outcome is known.
    const bool idle = has(way, "_shared") && rank != 1;
    const Count bytes = idle ? 0 : (rank != 1 && shared.one_in(3) ? tiny : size)(shared);
    data.push_back(pattern(shared.next(), bytes / etype.size * etype.size));
    longest = std::max(longest, std::ssize(data.back()));
  }
  const Count offset = shared_pointer ? 0 : shared.below(4);
  const Count block =
      shared_pointer || bare_bug("file view with holes in " + way)
          ? 0
          : shared.pick<Count>({0, 7, options.limit / 8 / etype.size + 1}) * etype.size;
  const View view{block, longest + offset * etype.size + block, world.size};
  step(way, "etype", etype.size, "block", block, "offset", offset, "longest", longest);

  Stream expected = pattern(0, kHeader + (view.region + block) * world.size);
  File file(world, expected);
  MPI_File_set_atomicity(file.handle, is_atomic ? 1 : 0);
  Count cursor = offset * etype.size;
  for (int rank = 0; rank < world.size; ++rank) {
    view.write(expected, shared_pointer ? 0 : rank, cursor, data[rank]);
    cursor += shared_pointer ? std::ssize(data[rank]) : 0;
  }
  const Stream& mine = data[world.rank];
  const Count etypes = std::ssize(mine) / etype.size;
  Random local = shared.fork(world.rank);
  for (const std::string verb : {"write", "read"}) {
    view.set(file.handle, shared_pointer ? 0 : world.rank, etype);
    if (bare_bug("shared pointer reset by a view")) {
      MPI_File_seek_shared(file.handle, 0, MPI_SEEK_SET);
    }
    Buffer buffer(random_layout(local, etype, etypes, variety_for("file")),
                  verb == "write" ? mine : Stream());
    expect_moved(file.access(way, verb.c_str(), offset, buffer, local), mine);
    REQUIRE(file.position() == (shared_pointer || has(way, "_at") ? 0 : offset + etypes));
    buffer.expect({mine});
    MPI_File_sync(file.handle);
    MPI_Barrier(world);
    MPI_File_sync(file.handle);
  }
  REQUIRE(file.close().compare(expected) == 0);
}

}  // namespace

TEST_CASE("every way to write and read a file", "[files]") {
  Random shared;
  for (const char* way : kWays) {
    round_trip(way, above_limit, 0, shared);
  }
  for (int round = 0; round < options.rounds; ++round) {
    const Count etype_ints = shared.pick<Count>({0, 0, 3, options.limit / 4 - 3});
    round_trip(shared.pick(kWays), around_limit, etype_ints, shared);
  }
}

TEST_CASE("every way to write and read a file in atomic mode", "[files]") {
  Random shared;
  for (const char* way : kWays) {
    round_trip(way, above_limit, 0, shared, true);
    round_trip(way, around_limit, 0, shared, true);
  }
}

// ROMIO writes across a hole by locking, reading and rewriting what lies there. Rank 1 plays such a
// write in slow motion, over the first chunk of rank 0's.
TEST_CASE("a chunk within one block of a view waits for a neighbour's lock", "[files]") {
  if (bare_bug("no file locks")) {
    return;
  }
  const Comm world;
  const View view{2 * options.limit, 4 * options.limit, 2};
  const Stream data = pattern(1, view.region);
  Stream contents = pattern(0, kHeader + 2 * view.region);
  File file(world, contents);
  view.set(file.handle, 0, MPI_BYTE);
  if (world.rank == 1) {
    const int descriptor = open(kPath, O_WRONLY);
    const Count length = kHeader + options.limit;
    REQUIRE(lockf(descriptor, F_LOCK, length) == 0);
    MPI_Barrier(world);
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    REQUIRE(write(descriptor, contents.data(), length) == length);
    close(descriptor);
  } else {
    MPI_Barrier(world);
  }
  if (world.rank == 0) {
    MPI_File_write(file.handle, data.data(), static_cast<int>(data.size()), MPI_BYTE,
                   MPI_STATUS_IGNORE);
  }
  view.write(contents, 0, 0, data);
  REQUIRE(file.close().compare(contents) == 0);
}

TEST_CASE("an etype above the limit is cut too", "[files]") {
  Random shared;
  for (const char* way : kWays) {
    if (!has(way, "_shared")) {
      round_trip(way, above_limit, options.limit / 4 + 3, shared, shared.one_in(3));
    }
  }
}

// The shared pointer cannot stand inside an etype.
TEST_CASE("an etype above the limit goes whole at the shared pointer", "[whole-etype]") {
  Random shared;
  for (const char* way : {"#_shared", "i#_shared"}) {
    round_trip(way, above_limit, options.limit / 4 + 3, shared);
  }
}

TEST_CASE("a large etype is not written to a file that has taken the name", "[whole-etype]") {
  const Comm world;
  const Count size = 2 * options.limit;
  const Type etype = Type::made_by("Type_contiguous", {size, MPI_BYTE});
  File file(world, {});
  MPI_File_set_view(file.handle, 0, etype.handle(), etype.handle(), "native", MPI_INFO_NULL);
  MPI_Barrier(world);
  if (world.rank == 0) {
    std::filesystem::rename(kPath, "renamed.dat");
    std::ofstream(kPath) << "successor";
  }
  MPI_Barrier(world);
  Random random;
  Buffer out(plain(1, etype), pattern(world.rank, size));
  Buffer in(plain(1, etype));
  file.access("#_at", "write", world.rank, out, random);
  file.access("#_at", "read", world.rank, in, random);
  in.expect({out.packed()});
  REQUIRE(file.close() == "successor");
}

// The file is short, so the buffer's pages stay untouched.
TEST_CASE("at the default limit, a call at the shared pointer goes whole", "[whole-shared]") {
  constexpr int kSize = (1 << 30) + 1;
  const Comm world;
  const Stream contents = pattern(0, 100);
  File file(world, contents);
  if (world.rank == 0) {
    const std::unique_ptr<void, decltype(&std::free)> in(std::malloc(kSize), std::free);
    MPI_File_read_shared(file.handle, in.get(), kSize, MPI_BYTE, MPI_STATUS_IGNORE);
    REQUIRE(Stream(static_cast<const char*>(in.get()), contents.size()) == contents);
  }
  file.close();
}

TEST_CASE("ordered writes follow each other, whichever ranks bring much", "[files]") {
  const Comm comm = Comm::reversed();
  Random shared;
  const bool is_sequential = GENERATE(false, true);
  File file(comm, {}, "automatic", MPI_MODE_WRONLY | (is_sequential ? MPI_MODE_SEQUENTIAL : 0));
  if (!is_sequential) {
    MPI_File_set_view(file.handle, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
  }
  Stream expected;
  for (int round = 0; round < options.rounds; ++round) {
    const std::string way = shared.pick({"#_ordered", "#_ordered_begin"});
    step(way, "round", round);
    Stream mine;
    for (int rank = 0; rank < comm.size; ++rank) {
      const Count bytes = (shared.one_in(comm.size) ? above_limit : tiny)(shared) / 4 * 4;
      const Stream data = pattern(shared.next(), bytes);
      expected += data;
      mine = rank == comm.rank ? data : mine;
    }
    Buffer buffer(plain(std::ssize(mine) / 4, MPI_INT), mine);
    Random local = shared.fork(comm.rank);
    expect_moved(file.access(way, "write", 0, buffer, local), mine);
  }
  REQUIRE(file.close().compare(expected) == 0);
}

TEST_CASE("a rank whose disk is full still joins a collective write", "[disk-full]") {
  const Comm world;
  const bool is_full = world.rank == world.last();
  Buffer buffer(pattern(1, is_full ? 4 * options.limit : 1));
  for (const std::string way : {"File_write_at_all", "File_iwrite_at_all"}) {
    step(way);
    File file(world, {}, "enable");
    MPI_File_set_errhandler(file.handle, MPI_ERRORS_RETURN);
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit little{static_cast<rlim_t>(2 * options.limit), usual.rlim_max};
    REQUIRE(std::signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    setrlimit(RLIMIT_FSIZE, is_full ? &little : &usual);
    MPI_Status status{};
    int result = MPI_SUCCESS;
    if (MPI_Request request = MPI_REQUEST_NULL; way == "File_iwrite_at_all") {
      MPI_File_iwrite_at_all(file.handle, world.rank, SPAN(buffer), &request);
      result = MPI_Wait(&request, &status);
    } else {
      result = MPI_File_write_at_all(file.handle, world.rank, SPAN(buffer), &status);
    }
    setrlimit(RLIMIT_FSIZE, &usual);
    // Open MPI reports a short count instead of an error.
    REQUIRE((result != MPI_SUCCESS || bytes_in(status) < buffer.bytes()) == is_full);
    file.close();
  }
}

TEST_CASE("a read stops at the end of the file", "[files]") {
  const Comm world;
  Random random;
  const Stream contents = pattern(0, 2 * options.limit + 5);
  for (const char* way : {"#", "#_at"}) {
    for (const Count offset : {Count{0}, Count{5}, 2 * options.limit, 3 * options.limit}) {
      step(way, "from", offset);
      File file(world, contents);
      Buffer buffer(large_size());
      const Stream rest = contents.substr(std::min(offset, std::ssize(contents)));
      REQUIRE(file.access(way, "read", offset, buffer, random) == std::ssize(rest));
      buffer.expect({rest});
      file.close();
    }
  }
}

TEST_CASE("external32 converts the elements of a split write", "[files]") {
  if (bare_bug("external32")) {
    return;
  }
  const Comm world;
  Random random;
  const Count ints = large_size() / 4;
  File file(world, {});
  MPI_File_set_view(file.handle, 0, MPI_INT, MPI_INT, "external32", MPI_INFO_NULL);
  Buffer out(plain(ints, MPI_INT), pattern(world.rank, 4 * ints));
  Buffer in(plain(ints, MPI_INT));
  file.access("#_at", "write", world.rank * ints, out, random);
  file.access("#_at", "read", world.rank * ints, in, random);
  in.expect({out.packed()});
  Stream big_endian(4 * ints, '\0');
  MPI_Aint position = 0;
  MPI_Pack_external("external32", out.packed().data(), out.count(), MPI_INT, big_endian.data(),
                    4 * ints, &position);
  REQUIRE(file.close().compare(4 * ints * world.rank, 4 * ints, big_endian) == 0);
}

TEST_CASE("a small collective write advances while Waitall awaits a split message", "[files]") {
  if (bare_bug("file access by i#_at_all")) {
    return;
  }
  const Comm comm = Comm::duplicate();
  File file(comm, {}, "enable");
  const Stream contents = pattern(1, comm.size);
  std::vector<MPI_Request> requests(1);
  Buffer message(plain(large_size()), pattern(2, comm.rank == 1 ? large_size() : 0));
  call("File_iwrite_at_all",
       {file.handle, Count{comm.rank}, &contents[comm.rank], 1, MPI_BYTE, requests.data()});
  if (comm.rank == 0) {
    MPI_Irecv(SPAN(message), 1, 0, comm, &requests.emplace_back());
  }
  wait_for(requests);
  if (comm.rank == 1) {
    MPI_Send(SPAN(message), 0, 0, comm);
  }
  message.expect({pattern(2, comm.rank < 2 ? large_size() : 0)});
  const bool is_intact = file.close() == contents;
  CHECK(is_intact);
}

TEST_CASE("one Waitall completes many collective writes to a file", "[files]") {
  if (bare_bug("file access by i#_at_all")) {
    return;
  }
  constexpr int kWrites = 32;
  const Comm comm = Comm::duplicate();
  File file(comm, {}, "enable");  // Even an empty call then has several stages.
  const Count each = options.limit + 1;
  Stream contents = pattern(1, each * kWrites * comm.size);
  std::vector<MPI_Request> requests(kWrites);
  for (int i = 0; i < kWrites; ++i) {
    const Count offset = each * (i * comm.size + comm.rank);
    call("File_iwrite_at_all",
         {file.handle, offset, contents.data() + offset, each, MPI_BYTE, &requests[i]});
  }
  wait_for(requests);
  const bool is_intact = file.close() == contents;
  CHECK(is_intact);
}
