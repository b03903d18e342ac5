// What staging costs, counted by the stand-in driver, and what becomes of the driver's errors.
#include <dlfcn.h>

#include <catch2/catch.hpp>

#include "memory.h"

namespace {

void pass_round(const Layout& layout) {
  const Comm world;
  Buffer out(layout, pattern(world.rank, layout.bytes()));
  Buffer in(layout);
  MPI_Sendrecv(SPAN(out), world.next(), 0, SPAN(in), world.previous(), 0, world, MPI_STATUS_IGNORE);
  in.expect({pattern(world.previous(), layout.bytes())});
}

}  // namespace

TEST_CASE("strided data moves in 2D copies", "[counted]") {
  const std::array whole{20, 100, 100};
  const std::array part{8, 90, 90};
  const std::array corner{1, 2, 3};
  const Type box = Type::made_by(
      "Type_create_subarray", {3, whole.data(), part.data(), corner.data(), MPI_ORDER_C, MPI_INT});
  const Type spaced = Type::made_by("Type_create_resized", {MPI_INT, 0, 12});
  for (const Layout& layout :
       {strided(1000, 8, 24), strided(100'000, 100, 128), plain(1, box), plain(50'000, spaced)}) {
    step(layout.bytes(), "bytes");
    const Tally rows{"cuMemcpyAsync"};
    const Tally rectangles{"cuMemcpy2DAsync_v2"};
    pass_round(layout);
    REQUIRE(rectangles.since() >= 2);
    REQUIRE(rows.since() + rectangles.since() <= 80);
  }
}

TEST_CASE("a small message in host memory costs one query a buffer, and no copy", "[counted]") {
  const Comm world;
  test_context();
  const Tally queries{"cuPointerGetAttributes"};
  const Tally pushes{"cuCtxPushCurrent_v2"};
  int received = -1;
  MPI_Sendrecv(&world.rank, 1, MPI_INT, world.next(), 0, &received, 1, MPI_INT, world.previous(), 0,
               world, MPI_STATUS_IGNORE);
  REQUIRE(received == world.previous());
  REQUIRE(queries.since() <= 2);
  REQUIRE(pushes.since() == 0);
}

TEST_CASE("a small message in device memory costs eight calls at each end", "[counted]") {
  const Comm world;
  for (int round = 0; round < 3; ++round) {
    Buffer buffer(pattern(world.rank, 8));
    const Tally calls{"calls"};
    MPI_Request request = MPI_REQUEST_NULL;
    if (world.rank == 1) {
      MPI_Recv(SPAN(buffer), 0, 0, world, MPI_STATUS_IGNORE);
    } else {
      call(round == 1 ? "Send" : "Isend", buffer.arguments() + Arguments{1, 0, world, &request});
      wait_for(request);
    }
    REQUIRE((round == 0 || calls.since() <= 8));  // The first may pin the pool.
    buffer.expect({pattern(0, 8)});
  }
}

TEST_CASE("Isend asks only where its buffer is", "[direct]") {
  const Comm world;
  Buffer out(pattern(world.rank, kMiB));
  Buffer in(kMiB);
  const Tally calls{"calls"};
  const Tally queries{"cuPointerGetAttributes"};
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Isend(SPAN(out), world.next(), 0, world, &request);
  MPI_Recv(SPAN(in), world.previous(), 0, world, MPI_STATUS_IGNORE);
  wait_for(request);
  REQUIRE(calls.since() == queries.since());
  in.expect({pattern(world.previous(), kMiB)});
}

TEST_CASE("a file access that is larger than a slab of the pool", "[file]") {
  const Stream data = pattern(0, 20 * kMiB);
  Buffer out(data);
  Buffer in(20 * kMiB);
  MPI_File file = MPI_FILE_NULL;
  MPI_File_open(MPI_COMM_SELF, "large", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                MPI_INFO_NULL, &file);
  MPI_File_write_at(file, 0, SPAN(out), MPI_STATUS_IGNORE);
  MPI_File_read_at(file, 0, SPAN(in), MPI_STATUS_IGNORE);
  MPI_File_close(&file);
  in.expect({data});
}

TEST_CASE("the pool is pinned once, and messages go on when it is full", "[pool]") {
  const Comm world;
  constexpr int kMessages = 12;
  const auto flood = [&] {
    std::vector<Buffer> buffers;
    std::vector<MPI_Request> requests(std::size_t{2} * kMessages);
    for (int i = 0; i < kMessages; ++i) {
      MPI_Isend(SPAN(buffers.emplace_back(pattern(i, kMiB))), world.next(), i, world, &requests[i]);
    }
    for (int i = kMessages; i < 2 * kMessages; ++i) {
      buffers.emplace_back(kMiB);
      MPI_Irecv(SPAN(buffers[i]), world.previous(), i - kMessages, world, &requests[i]);
    }
    wait_for(requests);
    for (int i = 0; i < kMessages; ++i) {
      buffers[kMessages + i].expect({pattern(i, kMiB)});
    }
    pass_round(plain(20 * kMiB));
  };
  flood();
  flood();
  constexpr int kSlabs = 4;
  REQUIRE(standin_count("cuMemHostRegister_v2") <= kSlabs);
  step("most pinned bytes:", standin_count("most pinned bytes"));
}

TEST_CASE("copies overlap transfers at both ends", "[overlap]") {
  const Comm world;
  const auto overlaps = reinterpret_cast<Count (*)()>(dlsym(RTLD_DEFAULT, "transport_overlaps"));
  constexpr Count kSize = 48 * kMiB;
  Buffer buffer(pattern(world.rank, kSize));
  if (world.rank == 0) {
    MPI_Send(SPAN(buffer), 1, 0, world);
  } else {
    MPI_Recv(SPAN(buffer), 0, 0, world, MPI_STATUS_IGNORE);
  }
  buffer.expect({pattern(0, kSize)});
  REQUIRE(overlaps() >= 1);
}

TEST_CASE("a failure of the driver is returned, and the next call works", "[failures]") {
  const Comm self(MPI_COMM_SELF);
  MPI_Comm_set_errhandler(self, MPI_ERRORS_RETURN);
  const Layout layout = strided(10, 4, 8);
  Buffer out(pattern(1, layout.bytes()));
  Buffer in(layout);
  for (const char* name : {"cuCtxPushCurrent_v2", "cuStreamIsCapturing", "cuMemcpyAsync",
                           "cuMemcpy2DAsync_v2", "cuStreamSynchronize"}) {
    step(name);
    standin_fail(name, 0, CUDA_ERROR_UNKNOWN);
    REQUIRE(error_class(MPI_Allgather(SPAN(out), SPAN(in), self)) == MPI_ERR_OTHER);
    in.fill({});
    REQUIRE(MPI_Allgather(SPAN(out), SPAN(in), self) == MPI_SUCCESS);
    in.expect({pattern(1, layout.bytes())});
  }
}

TEST_CASE("a receive whose copy fails does not succeed", "[failures]") {
  const Comm comm = Comm::duplicate();
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  for (const auto& [size, copies_that_pass] : {std::pair{Count{100}, 0}, {20 * kMiB, 1}}) {
    for (const char* name : {"Recv", "Irecv"}) {
      step(name, size);
      Buffer buffer(pattern(0, size));
      if (comm.rank == 0) {
        MPI_Send(SPAN(buffer), 1, 0, comm);
        continue;
      }
      standin_fail("cuMemcpyAsync", copies_that_pass, CUDA_ERROR_UNKNOWN);
      MPI_Request request = MPI_REQUEST_NULL;
      const int result = name[0] == 'R' ? MPI_Recv(SPAN(buffer), 0, 0, comm, MPI_STATUS_IGNORE)
                                        : MPI_Irecv(SPAN(buffer), 0, 0, comm, &request);
      const int waited = MPI_Wait(&request, MPI_STATUS_IGNORE);
      REQUIRE(error_class(result != MPI_SUCCESS ? result : waited) == MPI_ERR_OTHER);
    }
  }
  exchange_with_all(comm);
}

TEST_CASE("a send whose copy fails midway fails at both ends", "[failures]") {
  const Comm comm = Comm::duplicate();
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  Buffer buffer(pattern(0, 20 * kMiB));
  for (const char* name : {"cuMemcpyAsync", "cuEventCreate", "cuEventRecord", "cuEventQuery"}) {
    step(name);
    if (comm.rank == 0) {
      standin_fail(name, 2, CUDA_ERROR_UNKNOWN);
    }
    const int result = comm.rank == 0 ? MPI_Send(SPAN(buffer), 1, 0, comm)
                                      : MPI_Recv(SPAN(buffer), 0, 0, comm, MPI_STATUS_IGNORE);
    REQUIRE(error_class(result) == MPI_ERR_OTHER);
  }
  exchange_with_all(comm);
}

TEST_CASE("host memory can be sent after a reset or a kernel's fault", "[aftermath]") {
  const Comm world;
  test_context();
  for (const CUresult error :
       {CUDA_ERROR_INVALID_CONTEXT, CUDA_ERROR_CONTEXT_IS_DESTROYED, CUDA_ERROR_ILLEGAL_ADDRESS}) {
    standin_fail("cuPointerGetAttributes", 0, error);
    int ranks = 1;
    MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, world);
    REQUIRE(ranks == world.size);
  }
}

TEST_CASE("one run of bytes over two allocations", "[adjacent]") {
  const Comm world;
  constexpr Count kHalf = 4096;
  const auto first = allocate(kHalf, "device");
  const auto second = allocate(kHalf, "pooled");
  REQUIRE(second->address - first->address == kHalf);
  first->store(pattern(world.rank, kHalf), 0);
  second->store(pattern(world.rank + 10, kHalf), 0);
  MPI_Bcast(first->address, 2 * kHalf, MPI_BYTE, 0, world);
  expect_bytes(first->load() + second->load(), pattern(0, kHalf) + pattern(10, kHalf));
}

// Ends the job. The receiver must not be handed a message with a gap in it.
TEST_CASE("a kernel's fault in the middle of a send", "[fatal]") {
  const Comm world;
  Buffer buffer(pattern(0, 20 * kMiB));
  if (world.rank == 0) {
    standin_fail("cuMemcpyAsync", 1, CUDA_ERROR_ILLEGAL_ADDRESS);
    MPI_Send(SPAN(buffer), 1, 0, world);
  } else {
    MPI_Recv(SPAN(buffer), 0, 0, world, MPI_STATUS_IGNORE);
  }
  FAIL("the call returned");
}
