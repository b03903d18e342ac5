// The host memory that staging takes. What does not fit the pool shows as copies of pageable
// memory.
#include <catch2/catch.hpp>

#include "memory.h"

namespace {

// 32 KiB, spread over 2 MiB. Those of [sparse] run with a pool of 1 MiB.
Layout face(int count = 1) {
  return plain(count, Type::made_by("Type_vector", {4096, 2, 128, MPI_INT}));
}

Count pageable_bytes_in(const auto& work) {
  const Tally pageable{"pageable bytes"};
  work();
  return pageable.since();
}

class HostWindow {
 public:
  explicit HostWindow(Count size) : memory(size, '\0') {
    MPI_Win_create(memory.data(), size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &handle);
  }
  HostWindow(const HostWindow&) = delete;
  HostWindow& operator=(const HostWindow&) = delete;
  ~HostWindow() { MPI_Win_free(&handle); }

  Stream memory;
  MPI_Win handle = MPI_WIN_NULL;
};

}  // namespace

TEST_CASE("a face is staged without its gaps in a message", "[sparse]") {
  const Comm world;
  const Count bytes = face().bytes();
  Buffer out(face(), pattern(world.rank, bytes));
  Buffer in(face());
  REQUIRE(0 == pageable_bytes_in([&] {
            std::vector<MPI_Request> requests(2);
            MPI_Irecv(SPAN(in), world.previous(), 0, world, requests.data());
            MPI_Isend(SPAN(out), world.next(), 0, world, &requests[1]);
            wait_for(requests);
            MPI_Sendrecv_replace(SPAN(out), world.next(), 0, world.previous(), 0, world,
                                 MPI_STATUS_IGNORE);
          }));
  in.expect({pattern(world.previous(), bytes)});
  out.expect({pattern(world.previous(), bytes)});
}

TEST_CASE("and in a collective", "[sparse]") {
  const Comm world;
  const Count bytes = face().bytes();
  Buffer out(face(), pattern(world.rank, bytes));
  Buffer all(face(2));
  REQUIRE(0 == pageable_bytes_in([&] {
            MPI_Allgather(SPAN(out), all.data(), 1, all.type(), world);
            MPI_Bcast(SPAN(out), 1, world);
          }));
  all.expect({pattern(0, bytes) + pattern(1, bytes)});
  out.expect({pattern(1, bytes)});
}

TEST_CASE("and between neighbours, of which one is missing", "[sparse]") {
  const int ranks = 2;
  const int is_periodic = 0;
  MPI_Comm made = MPI_COMM_NULL;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, &is_periodic, 0, &made);
  const Comm line("grid", made);
  const Count bytes = face().bytes();
  Buffer out({face(), face()}, nullptr);
  Buffer in({face(), face()}, nullptr);
  out.fill({pattern(0, bytes), pattern(1, bytes)});
  const std::array counts{1, 1};
  const std::array<MPI_Aint, 2> starts{out.offsets[0], out.offsets[1]};
  const std::array types{out.type(), out.type()};
  for (const bool is_regular : {true, false}) {
    in.fill({});
    REQUIRE(0 == pageable_bytes_in([&] {
              is_regular ? MPI_Neighbor_alltoall(SPAN(out), SPAN(in), line)
                         : MPI_Neighbor_alltoallw(out.data(), counts.data(), starts.data(),
                                                  types.data(), in.data(), counts.data(),
                                                  starts.data(), types.data(), line);
            }));
    in.expect({line.rank == 0 ? "" : pattern(1, bytes), line.rank == 0 ? pattern(0, bytes) : ""});
  }
}

TEST_CASE("and in an accumulate", "[sparse]") {
  const Comm world;
  const Count ints = face().bytes() / 4;
  Buffer out(face(), ints_of(world.rank, ints));
  const HostWindow window(out.bytes());
  REQUIRE(0 == pageable_bytes_in([&] {
            MPI_Win_fence(0, window.handle);
            MPI_Accumulate(SPAN(out), world.next(), 0, ints, MPI_INT, MPI_SUM, window.handle);
            MPI_Win_fence(0, window.handle);
          }));
  expect_bytes(window.memory, ints_of(world.previous(), ints));
}

TEST_CASE("the origins of one lock epoch take turns in the pool", "[sparse]") {
  constexpr Count kPart = 100'000;
  constexpr Count kSize = 30 * kPart;
  const Comm world;
  const HostWindow window(kSize);
  Buffer out(pattern(world.rank, kSize));
  Buffer in(kSize);
  for (Buffer* buffer : {&out, &in}) {
    REQUIRE(0 == pageable_bytes_in([&] {
              MPI_Win_lock(MPI_LOCK_SHARED, world.next(), 0, window.handle);
              for (Count at = 0; at < kSize; at += kPart) {
                call(buffer == &out ? "Put" : "Get",
                     {static_cast<char*>(buffer->data()) + at, kPart, MPI_BYTE, world.next(), at,
                      kPart, MPI_BYTE, window.handle});
              }
              MPI_Win_unlock(world.next(), window.handle);
            }));
  }
  in.expect({pattern(world.rank, kSize)});
}

// The head, of 8 MiB, is received in pageable memory, since it might be a whole message.
TEST_CASE("Sendrecv_replace copies no more than it must", "[swap]") {
  constexpr Count kSize = 96 * kMiB;
  const Comm world;
  const auto memory = allocate(kSize);
  memory->store(pattern(world.rank, kSize), 0);
  MPI_Barrier(world);
  REQUIRE(kSize / 3 > pageable_bytes_in([&] {
            MPI_Sendrecv_replace(memory->address, kSize, MPI_BYTE, world.next(), 0,
                                 world.previous(), 0, world, MPI_STATUS_IGNORE);
          }));
  expect_bytes(memory->load(), pattern(world.previous(), kSize));
}
