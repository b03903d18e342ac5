// What real programs do and MPIs put up with, whether or not the standard asks them to.
#include <array>
#include <catch2/catch.hpp>
#include <numeric>

#include "buffer.h"
#include "bugs.h"
#include "call.h"

TEST_CASE("pending receives may share one buffer, as in bandwidth benchmarks", "[requests]") {
  constexpr int kWindow = 16;
  const Comm comm = Comm::duplicate();
  const auto length = [](int message) { return options.limit + 3 * Count{message}; };
  Buffer data(pattern(1, length(kWindow)));
  Buffer room(length(kWindow));
  std::vector<MPI_Request> receives(kWindow);
  std::vector<MPI_Request> sends(kWindow);
  for (int i = 0; i < kWindow; ++i) {
    MPI_Irecv(SPAN(room), comm.previous(), 0, comm, &receives[i]);
  }
  for (int i = 0; i < kWindow; ++i) {
    MPI_Isend(data.data(), static_cast<int>(length(i)), MPI_BYTE, comm.next(), 0, comm, &sends[i]);
  }
  std::vector<MPI_Status> statuses(kWindow);
  MPI_Waitall(kWindow, receives.data(), statuses.data());
  wait_for(sends);
  for (int i = 0; i < kWindow; ++i) {
    expect_status(statuses[i], comm.previous(), 0, length(i));
  }
  room.expect({pattern(1, length(kWindow - 1))});
}

TEST_CASE("a flood of blocking sends arrives, however far ahead its sender could run", "[flood]") {
  constexpr int kMessages = 20000;
  const Comm world;
  std::vector<int> message(options.limit / 2);
  const int length = static_cast<int>(message.size());
  int wrong = 0;
  for (int i = 0; i < kMessages && world.rank < 2; ++i) {
    if (world.rank == 0) {
      message.back() = i;
      MPI_Send(message.data(), length, MPI_INT, 1, 0, world);
    } else {
      MPI_Recv(message.data(), length, MPI_INT, 0, 0, world, MPI_STATUS_IGNORE);
      wrong += message.back() != i ? 1 : 0;
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("no rank runs a whole collective ahead of one that is late", "[collectives]") {
  // Only chunks this small are sent without waiting for their receiver.
  if (!options.under_sluice || options.limit > 1024) {
    return;
  }
  const Comm comm = Comm::duplicate();
  for (const std::string name : {"Bcast", "Reduce", "Scan"}) {
    step(name, "with a late rank");
    Buffer data(1500 * options.limit);
    Buffer result(data.bytes());
    // The first rank only sends, and reports when it is through. The last gives it time to.
    const double start = MPI_Wtime();
    int is_through = 0;
    while (comm.rank == comm.last() && is_through == 0 && MPI_Wtime() < start + 0.3) {
      MPI_Iprobe(0, 0, comm, &is_through, MPI_STATUS_IGNORE);
    }
    CHECK(is_through == 0);
    if (name == "Bcast") {
      MPI_Bcast(SPAN(data), 0, comm);
    } else if (name == "Reduce") {
      MPI_Reduce(data.data(), SPAN(result), MPI_BOR, comm.last(), comm);
    } else {
      MPI_Scan(data.data(), SPAN(result), MPI_BOR, comm);
    }
    MPI_Sendrecv(nullptr, 0, MPI_BYTE, comm.previous(), 0, nullptr, 0, MPI_BYTE, comm.next(), 0,
                 comm, MPI_STATUS_IGNORE);
  }
}

TEST_CASE("a reduction's type may start below its origin", "[collectives]") {
  // Whole, a vector of some thousand ints overruns Open MPI's ring too.
  if (options.only_gpu_limit || bare_bug("type below its origin")) {
    return;
  }
  static constexpr int kShift = -4;
  const auto add = [](void* in, void* inout, int* count, MPI_Datatype* /*type*/) {
    for (int i = kShift; i < *count + kShift; ++i) {
      static_cast<int*>(inout)[i] += static_cast<int*>(in)[i];
    }
  };
  const Comm world;
  const Type shifted = Type::made_by("Type_create_indexed_block", {1, 1, &kShift, MPI_INT});
  const int count = static_cast<int>(options.limit);
  const std::vector<int> ones(count, 1);
  std::vector<int> sums(count);
  MPI_Op op = MPI_OP_NULL;
  MPI_Op_create(add, 1, &op);
  MPI_Allreduce(ones.data() - kShift, sums.data() - kShift, count, shifted.handle(), op, world);
  MPI_Op_free(&op);
  REQUIRE(sums == std::vector<int>(count, world.size));
}

TEST_CASE("Waitall sets the error field even when all is well", "[requests]") {
  const Comm comm = Comm::duplicate();
  Buffer data(pattern(1, large_size()));
  Buffer room(large_size());
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Status status;
  status.MPI_ERROR = MPI_ERR_OTHER;
  MPI_Irecv(SPAN(room), comm.previous(), 0, comm, &request);
  MPI_Send(SPAN(data), comm.next(), 0, comm);
  MPI_Waitall(1, &request, &status);
  REQUIRE(status.MPI_ERROR == MPI_SUCCESS);
}

TEST_CASE("port name sent just before Accept", "[.][alone]") {
  MPI_Init(nullptr, nullptr);
  std::array<char, 4096> port{};
  MPI_Comm inter = MPI_COMM_NULL;
  if (const int rank = Comm().rank; rank == 0) {
    MPI_Open_port(MPI_INFO_NULL, port.data());
    MPI_Send(port.data(), port.size(), MPI_CHAR, 1, 0, MPI_COMM_WORLD);
    MPI_Comm_accept(port.data(), MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
    MPI_Close_port(port.data());
  } else if (rank == 1) {
    MPI_Recv(port.data(), port.size(), MPI_CHAR, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Comm_connect(port.data(), MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter);
  }
  if (inter != MPI_COMM_NULL) {
    exchange_with_all(Comm(inter, Comm().rank));
  }
  MPI_Finalize();
}

TEST_CASE("session of one process", "[.][alone]") {
  MPI_Comm session = MPI_COMM_NULL;  // Stands in for MPI_Session, which older headers lack.
  MPI_Group self = MPI_GROUP_NULL;
  MPI_Comm comm = MPI_COMM_NULL;
  call("Session_init", {MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session});
  call("Group_from_session_pset", {session, "mpi://SELF", &self});
  call("Comm_create_from_group", {self, "alone", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm});
  const int sent = 7;
  int received = 0;
  MPI_Sendrecv(&sent, 1, MPI_INT, 0, 0, &received, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
  REQUIRE(received == sent);
  MPI_Comm_free(&comm);
  MPI_Group_free(&self);
  call("Session_finalize", {&session});
}

TEST_CASE("a fetch is whole at the fence, among many chunks and many datatypes", "[many-types]") {
  // With runs of 80 bytes, the last chunk of 256 lies within one, and alone is contiguous.
  constexpr int kRun = 20;
  constexpr int kRuns = 16 * 40 + 10;
  constexpr int kCount = kRun * kRuns;
  const Comm world;
  std::vector<MPI_Datatype> strided(800);
  for (MPI_Datatype& type : strided) {
    MPI_Type_vector(kRuns, kRun, 2 * kRun, MPI_INT, &type);
  }
  MPI_Type_commit(strided.data());
  std::vector<int> exposed(kCount);
  std::iota(exposed.begin(), exposed.end(), 1);
  MPI_Win window = MPI_WIN_NULL;
  for (const int trial : {0, 1, 2, 3}) {
    const bool accumulates = trial % 2 == 0;
    // With one unit on all ranks, chunks move the displacement; else they need derived types.
    const int unit = trial < 2 ? 4 : 1 + world.rank;
    MPI_Win_create(exposed.data(), kCount * sizeof(int), unit, MPI_INFO_NULL, world, &window);
    std::vector<int> fetched(2 * exposed.size());
    MPI_Win_fence(0, window);
    if (world.rank == 0 && accumulates) {
      MPI_Get_accumulate(nullptr, 0, MPI_INT, fetched.data(), kCount, MPI_INT, 1, 0, kCount,
                         MPI_INT, MPI_NO_OP, window);
    } else if (world.rank == 0) {
      MPI_Get(fetched.data(), 1, strided[0], 1, 0, kCount, MPI_INT, window);
    }
    MPI_Win_fence(0, window);
    const int last = fetched[accumulates ? kCount - 1 : 2 * kCount - kRun - 1];
    std::erase(fetched, 0);
    CHECK((world.rank != 0 || (last == kCount && fetched == exposed)));
    MPI_Win_free(&window);
  }
  for (MPI_Datatype& type : strided) {
    MPI_Type_free(&type);
  }
}

TEST_CASE("thousands of strided chunks leave the program's next datatypes sound", "[rma]") {
  constexpr int kRun = 25;
  const int runs = static_cast<int>(std::min<Count>(5 * options.limit, 20'000));
  const Comm world;
  const Type strided = Type::made_by("Type_vector", {runs, kRun, 2 * kRun, MPI_INT});
  int* exposed = nullptr;
  std::vector<int> fetched(Count{2} * kRun * runs);
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(std::ssize(fetched) * 4, 4, MPI_INFO_NULL, world, &exposed, &window);
  MPI_Win_fence(0, window);
  // In one call and in many.
  MPI_Get(fetched.data(), 1, strided.handle(), world.next(), 0, 1, strided.handle(), window);
  const int each = runs / 256;  // A target makes a type for each call, even without Sluice.
  const Type few = Type::made_by("Type_vector", {each, kRun, 2 * kRun, MPI_INT});
  for (int run = 0; run + each <= runs; run += each) {
    const int start = (2 * run + 1) * kRun;
    MPI_Get(&fetched[start], 1, few.handle(), world.next(), start, 1, few.handle(), window);
  }
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);

  // MPICH 4.0 packs a contiguous type short once it has had too many types at a time.
  std::vector<Type> types;
  while (types.size() < 100) {
    types.push_back(Type::made_by("Type_contiguous", {7, MPI_CHAR}));
    Stream packed(7, ' ');
    int position = 0;
    MPI_Pack("1234567", 1, types.back().handle(), packed.data(), 7, &position, world);
    REQUIRE(packed == "1234567");
  }
}
