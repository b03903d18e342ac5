// Windows in device memory, under active-target synchronisation.
#include <catch2/catch.hpp>

#include "memory.h"
#include "ranks/epoch.h"

namespace {

// In each epoch, every rank accesses the next.
class DeviceWindow {
 public:
  DeviceWindow(Count size, bool dynamic) : memory(allocate(size)), dynamic_(dynamic) {
    memory->store(Stream(size, '\0'), 0);
    if (dynamic) {
      MPI_Win_create_dynamic(MPI_INFO_NULL, world, &handle);
      MPI_Win_attach(handle, memory->address, size);
      MPI_Get_address(memory->address, &base_);
      MPI_Sendrecv_replace(&base_, 1, MPI_AINT, world.previous(), 0, world.next(), 0, world,
                           MPI_STATUS_IGNORE);
    } else {
      MPI_Win_create(memory->address, size, kUnit, MPI_INFO_NULL, world, &handle);
    }
  }
  DeviceWindow(const DeviceWindow&) = delete;
  DeviceWindow& operator=(const DeviceWindow&) = delete;

  ~DeviceWindow() {
    if (dynamic_) {
      MPI_Win_detach(handle, memory->address);
    }
    MPI_Win_free(&handle);
  }

  [[nodiscard]] MPI_Aint at(Count offset) const {
    return dynamic_ ? base_ + offset : offset / kUnit;
  }

  // The ways are "fence", and "wait" and "test" for the two ends of post/start/complete.
  void open(const std::string& way) const {
    if (way == "fence") {
      MPI_Win_fence(0, handle);
    } else {
      post_and_start(world, handle);
    }
  }

  void close(const std::string& way) const {
    if (way == "fence") {
      MPI_Win_fence(MPI_MODE_NOSUCCEED, handle);
      return;
    }
    MPI_Win_complete(handle);
    if (way == "wait") {
      MPI_Win_wait(handle);
    }
    for (int done = 0; way == "test" && done == 0;) {
      MPI_Win_test(handle, &done);
    }
  }

  const Comm world;
  const std::unique_ptr<Elsewhere> memory;
  MPI_Win handle = MPI_WIN_NULL;

 private:
  static constexpr int kUnit = 4;

  bool dynamic_;
  MPI_Aint base_ = 0;
};

// The window has five parts: one is put to, one read, one accumulated to, in one the origin and the
// program write alternate rows, and the last is the program's alone.
void share_an_epoch(const DeviceWindow& window, const std::string& way, int rows, int round) {
  constexpr int kRow = 40;
  const Comm& world = window.world;
  const Count part = Count{2} * kRow * rows;
  const Count ints = part / 4;
  const auto data = [&](int rank, int use) { return pattern(100 * round + 10 * rank + use, part); };
  const Layout alternate = strided(rows, kRow, 2 * kRow);
  Buffer put(data(world.rank, 0));
  Buffer got(part);
  Buffer added(plain(ints, MPI_INT), ints_of(0, ints));
  Buffer fetched(plain(ints, MPI_INT));
  // In every other round, the origin puts the very bytes that the window held before.
  window.memory->store(data(world.previous(), round % 2), 0);
  window.memory->store(data(world.rank, 2) + ints_of(round, ints), part);

  window.open(way);
  const int target = world.next();
  MPI_Put(SPAN(put), target, window.at(0), put.count(), MPI_BYTE, window.handle);
  MPI_Get(SPAN(got), target, window.at(part), got.count(), MPI_BYTE, window.handle);
  MPI_Get_accumulate(SPAN(added), SPAN(fetched), target, window.at(2 * part), added.count(),
                     MPI_INT, MPI_SUM, window.handle);
  MPI_Accumulate(SPAN(added), target, window.at(2 * part), added.count(), MPI_INT, MPI_SUM,
                 window.handle);
  MPI_Put(put.data(), kRow * rows, MPI_BYTE, target, window.at(3 * part), 1,
          alternate.type.handle(), window.handle);
  const Stream own = data(world.rank, 3);
  const Stream incoming = data(world.previous(), 0);
  Stream shared;
  for (Count row = 0; row < rows; ++row) {
    window.memory->store(own.substr(row * kRow, kRow), 3 * part + (2 * row + 1) * kRow);
    shared += incoming.substr(row * kRow, kRow) + own.substr(row * kRow, kRow);
  }
  window.memory->store(own, 4 * part);
  window.close(way);

  got.expect({data(target, 2)});
  fetched.expect({ints_of(round, ints)});
  expect_bytes(window.memory->load(),
               incoming + data(world.rank, 2) + ints_of(round + 2, ints) + shared + own);
}

}  // namespace

TEST_CASE("Put", "[common]") {
  constexpr Count kLargest = 4 * kMiB;
  const DeviceWindow window(kLargest, true);
  Stream expected(kLargest, '\0');
  for (Count size = 1; size <= kLargest; size *= 2) {
    step("Put of", size);
    Buffer out(pattern(size + window.world.rank, size));
    window.open("wait");
    MPI_Put(SPAN(out), window.world.next(), window.at(0), out.count(), MPI_BYTE, window.handle);
    window.close("wait");
    expected.replace(0, size, pattern(size + window.world.previous(), size));
    expect_bytes(window.memory->load(), expected);
  }
}

TEST_CASE("other ranks' writes and the program's own share a window", "[windows]") {
  for (const bool dynamic : {false, true}) {
    for (const int rows : {2, 1000}) {
      const DeviceWindow window(Count{400} * rows, dynamic);
      int round = 0;
      for (const char* way : {"fence", "fence", "wait", "wait", "test", "fence"}) {
        step(dynamic ? "dynamic" : "created", rows, "rows", way);
        share_an_epoch(window, way, rows, round++);
      }
    }
  }
}

TEST_CASE("one fence ends an epoch and opens the next", "[windows]") {
  constexpr Count kHalf = 50'000;
  const DeviceWindow window(2 * kHalf, false);
  const Comm& world = window.world;
  window.memory->store(pattern(world.rank, kHalf), 0);
  window.open("fence");
  for (int round = 0; round < 6; ++round) {
    step("round", round);
    Buffer got(kHalf);
    MPI_Get(SPAN(got), world.next(), window.at(round % 2 * kHalf), got.count(), MPI_BYTE,
            window.handle);
    window.memory->store(pattern(10 * (round + 1) + world.rank, kHalf), (round + 1) % 2 * kHalf);
    window.open("fence");
    got.expect({pattern(10 * round + world.next(), kHalf)});
  }
  window.close("fence");
}

TEST_CASE("atomics on one element", "[mirrors]") {
  for (const bool dynamic : {false, true}) {
    step(dynamic ? "dynamic" : "created");
    const DeviceWindow window(16, dynamic);
    const auto word = [](std::int64_t value) { return Stream(reinterpret_cast<char*>(&value), 8); };
    Buffer operand(word(5));
    Buffer compared(word(70));
    Buffer fetched(8);
    Buffer swapped(8);
    window.memory->store(word(30) + word(70), 0);
    window.open("fence");
    MPI_Fetch_and_op(operand.data(), fetched.data(), MPI_INT64_T, window.world.next(), window.at(0),
                     MPI_SUM, window.handle);
    MPI_Compare_and_swap(operand.data(), compared.data(), swapped.data(), MPI_INT64_T,
                         window.world.next(), window.at(8), window.handle);
    window.close("fence");
    fetched.expect({word(30)});
    swapped.expect({word(70)});
    expect_bytes(window.memory->load(), word(35) + word(5));
  }
}

TEST_CASE("a mirrored window reports the program's memory", "[mirrors]") {
  const DeviceWindow window(1000, false);
  void* base = nullptr;
  MPI_Aint* size = nullptr;
  int found = 0;
  MPI_Win_get_attr(window.handle, MPI_WIN_BASE, &base, &found);
  MPI_Win_get_attr(window.handle, MPI_WIN_SIZE, &size, &found);
  REQUIRE(base == static_cast<void*>(window.memory->address));
  REQUIRE(*size == 1000);
}

TEST_CASE("a passive-target epoch on a mirror is refused", "[passive]") {
  for (const bool dynamic : {false, true}) {
    const DeviceWindow window(8, dynamic);
    const int target = window.world.next();
    MPI_Win_set_errhandler(window.handle, MPI_ERRORS_RETURN);
    Buffer buffer(pattern(0, 8));
    for (const char* name : {"Put", "Get"}) {
      step(dynamic ? "dynamic" : "created", name);
      MPI_Win_lock(MPI_LOCK_SHARED, target, 0, window.handle);
      const int result = call(
          name, buffer.arguments() + Arguments{target, window.at(0), 8, MPI_BYTE, window.handle});
      MPI_Win_unlock(target, window.handle);
      REQUIRE(error_class(result) == MPI_ERR_RMA_SYNC);
    }
    MPI_Barrier(window.world);
    buffer.expect({pattern(0, 8)});
    expect_bytes(window.memory->load(), Stream(8, '\0'));
  }
}

TEST_CASE("a window in managed memory works under locks", "[locks]") {
  constexpr Count kInts = 25'000;
  for (const bool dynamic : {false, true}) {
    step(dynamic ? "dynamic" : "created");
    const DeviceWindow window(4 * kInts, dynamic);
    const Comm& world = window.world;
    const Stream put = ints_of(world.rank, kInts);
    const Stream added = ints_of(0, kInts);
    Stream got(put.size(), '\0');
    MPI_Barrier(world);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world.next(), 0, window.handle);
    MPI_Put(put.data(), kInts, MPI_INT, world.next(), window.at(0), kInts, MPI_INT, window.handle);
    MPI_Win_flush(world.next(), window.handle);
    MPI_Get_accumulate(added.data(), kInts, MPI_INT, got.data(), kInts, MPI_INT, world.next(),
                       window.at(0), kInts, MPI_INT, MPI_SUM, window.handle);
    MPI_Win_unlock(world.next(), window.handle);
    expect_bytes(got, put);
    MPI_Barrier(world);
    MPI_Win_lock(MPI_LOCK_SHARED, world.rank, 0, window.handle);
    expect_bytes(Stream(window.memory->address, put.size()), ints_of(world.previous() + 1, kInts));
    MPI_Win_unlock(world.rank, window.handle);
  }
}

TEST_CASE("accumulates to the first rank's device memory are refused", "[barred]") {
  for (const bool dynamic : {false, true}) {
    step(dynamic ? "dynamic" : "created");
    const DeviceWindow window(8, dynamic);
    const int target = window.world.next();
    const int expected = target == 0 ? MPI_ERR_UNSUPPORTED_OPERATION : MPI_SUCCESS;
    MPI_Win_set_errhandler(window.handle, MPI_ERRORS_RETURN);
    Buffer added(plain(1, MPI_INT), pattern(1, 4));
    Buffer fetched(plain(1, MPI_INT));
    window.open("wait");
    REQUIRE(error_class(MPI_Accumulate(SPAN(added), target, window.at(0), 1, MPI_INT, MPI_SUM,
                                       window.handle)) == expected);
    REQUIRE(error_class(MPI_Fetch_and_op(nullptr, fetched.data(), MPI_INT, target, window.at(0),
                                         MPI_NO_OP, window.handle)) == expected);
    MPI_Put(SPAN(added), target, window.at(4), 1, MPI_INT, window.handle);
    window.close("wait");
    const Stream accumulated = window.world.rank == 0 ? Stream(4, '\0') : pattern(1, 4);
    expect_bytes(window.memory->load(), accumulated + pattern(1, 4));
  }
}
