// The calls that GPU programs commonly make, each small and then larger than a staging chunk. The
// tests of tests/ranks, which also run on this memory, cover the rest.
#include <catch2/catch.hpp>

#include "memory.h"

namespace {

constexpr std::array<Count, 3> kInts{2, 25'001, 9 * kMiB / 4 + 1};

void allreduce(bool blocking) {
  const Comm world;
  for (const Count ints : kInts) {
    step(ints, "ints");
    Buffer out(plain(ints, MPI_INT), ints_of(world.rank, ints));
    Buffer in(plain(ints, MPI_INT));
    MPI_Request request = MPI_REQUEST_NULL;
    call(blocking ? "Allreduce" : "Iallreduce",
         Arguments{out.data()} + in.arguments() + Arguments{MPI_SUM, world, &request});
    wait_for(request);
    in.expect({sum_of_ints(world.size, ints)});
  }
}

}  // namespace

TEST_CASE("Send", "[common]") {
  const Comm world;
  for (const Count ints : kInts) {
    step(ints, "ints");
    Buffer buffer(plain(ints, MPI_INT), ints_of(world.rank, ints));
    if (world.rank == 0) {
      MPI_Send(SPAN(buffer), 1, 0, world);
    } else if (MPI_Status status; world.rank == 1) {
      MPI_Recv(SPAN(buffer), 0, 0, world, &status);
      expect_status(status, 0, 0, buffer.bytes());
      buffer.expect({ints_of(0, ints)});
    }
  }
}

TEST_CASE("strided Bcast", "[common]") {
  const Comm world;
  for (const int rows : {2, 101, 9'500}) {
    step(rows, "rows");
    const Layout layout = strided(rows, 1000, 1024);
    Buffer buffer(layout, pattern(world.rank, layout.bytes()));
    MPI_Bcast(SPAN(buffer), 1, world);
    buffer.expect({pattern(1, layout.bytes())});
  }
}

TEST_CASE("Allreduce", "[common]") { allreduce(true); }

TEST_CASE("Iallreduce", "[common]") { allreduce(false); }

TEST_CASE("Alltoallv", "[common]") {
  const Comm world;
  for (const Count ints : kInts) {
    step(ints, "ints");
    const auto count = [ints](int from, int to) { return (ints + from) / (1 + to); };
    std::array<std::vector<Layout>, 2> pieces;
    std::array<std::vector<Stream>, 2> contents;
    std::array<std::vector<int>, 2> counts;
    std::array<std::vector<int>, 2> starts;
    for (const int side : {0, 1}) {
      for (int peer = 0, start = 0; peer < world.size; start += counts[side][peer++]) {
        const auto [from, to] =
            side == 0 ? std::pair{world.rank, peer} : std::pair{peer, world.rank};
        pieces[side].push_back(plain(count(from, to), MPI_INT));
        contents[side].push_back(ints_of(10 * from + to, count(from, to)));
        counts[side].push_back(static_cast<int>(count(from, to)));
        starts[side].push_back(start);
      }
    }
    Buffer out(pieces[0], nullptr);
    Buffer in(pieces[1], nullptr);
    out.fill(contents[0]);
    MPI_Alltoallv(out.data(), counts[0].data(), starts[0].data(), MPI_INT, in.data(),
                  counts[1].data(), starts[1].data(), MPI_INT, world);
    in.expect(contents[1]);
  }
}

TEST_CASE("addresses in several kinds of memory, from MPI_BOTTOM", "[staging]") {
  const Comm world;
  for (const int length : {8, 3 * int{kMiB}}) {
    step(length, "bytes a part");
    std::vector<std::unique_ptr<Elsewhere>> parts;
    std::vector<MPI_Aint> addresses;
    for (const char* kind : {"host", "device", "pinned", "managed", "pooled"}) {
      parts.push_back(allocate(length, kind));
      parts.back()->store(pattern(10 * parts.size() + world.rank, length), 0);
      addresses.push_back(reinterpret_cast<MPI_Aint>(parts.back()->address));
    }
    const Type type = Type::made_by("Type_create_hindexed_block",
                                    {parts.size(), length, addresses.data(), MPI_BYTE});
    const auto expect_those_of = [&](int rank) {
      for (std::size_t i = 0; i < parts.size(); ++i) {
        expect_bytes(parts[i]->load(), pattern(10 * (i + 1) + rank, length));
      }
    };
    MPI_Sendrecv_replace(MPI_BOTTOM, 1, type.handle(), world.next(), 0, world.previous(), 0, world,
                         MPI_STATUS_IGNORE);
    expect_those_of(world.previous());
    MPI_Bcast(MPI_BOTTOM, 1, type.handle(), 0, world);
    expect_those_of(world.last());
  }
}

TEST_CASE("an address that comes back as another kind of memory", "[staging]") {
  const Comm world;
  for (const char* kind : {"pinned", "device", "managed", "mapped", "pinned", "pooled"}) {
    step(kind);
    const auto memory = allocate(2 * kMiB, kind);
    memory->store(pattern(world.rank, 2 * kMiB), 0);
    MPI_Bcast(memory->address, 2 * kMiB, MPI_BYTE, 0, world);
    expect_bytes(memory->load(), pattern(0, 2 * kMiB));
  }
}

TEST_CASE("a send follows the program's copy on either default stream", "[staging]") {
  const Comm world;
  const Current current;
  for (CUstream stream : {CU_STREAM_LEGACY, CU_STREAM_PER_THREAD}) {
    for (const int size : {8, 9 << 20}) {
      step(stream == CU_STREAM_LEGACY ? "legacy" : "per-thread", size);
      const auto memory = allocate(size, "device");
      const Stream sent = pattern(world.rank, size);
      Stream received(size, '\0');
      CU(cuMemcpyHtoDAsync(on_device(memory->address), sent.data(), size, stream));
      MPI_Sendrecv(memory->address, size, MPI_BYTE, world.next(), 0, received.data(), size,
                   MPI_BYTE, world.previous(), 0, world, MPI_STATUS_IGNORE);
      expect_bytes(received, pattern(world.previous(), size));
    }
  }
}

TEST_CASE("Sendrecv_replace with a rank that receives only when it has sent", "[replace]") {
  const Comm world;
  constexpr Count kSize = 30 * kMiB;
  Buffer buffer(pattern(world.rank, kSize));
  if (world.rank == 0) {
    MPI_Sendrecv_replace(SPAN(buffer), 1, 0, 1, 0, world, MPI_STATUS_IGNORE);
  } else {
    MPI_Ssend(SPAN(buffer), 0, 0, world);
    MPI_Recv(SPAN(buffer), 0, 0, world, MPI_STATUS_IGNORE);
  }
  buffer.expect({pattern(1 - world.rank, kSize)});
}

TEST_CASE("packing and unpacking take device memory on either side", "[staging]") {
  constexpr int kSize = 1000;
  const Current current;
  const Stream original = pattern(3, kSize);
  const auto data = allocate(kSize, "device");
  const auto packed = allocate(kSize, "device");
  Stream result(kSize, '\0');
  int position = 0;
  MPI_Unpack(original.data(), kSize, &position, data->address, kSize, MPI_BYTE, MPI_COMM_SELF);
  position = 0;
  MPI_Pack(data->address, kSize, MPI_BYTE, packed->address, kSize, &position, MPI_COMM_SELF);
  CHECK(position == kSize);
  position = 0;
  MPI_Unpack(packed->address, kSize, &position, result.data(), kSize, MPI_BYTE, MPI_COMM_SELF);
  expect_bytes(result, original);
}
