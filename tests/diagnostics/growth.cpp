// Calls whose integers are far larger than their messages, for the report's forecast. Each number
// that must not be reported is nearer to overflow than those that must.
#include <sys/mman.h>

#include <climits>
#include <vector>

#include "scenario.hpp"

namespace {

constexpr int kMillion = 1'000'000;
constexpr int kGarbage = INT_MAX - 1;
constexpr int kRanks = 3;

// Its pages cost nothing until they are touched.
char* memory() {
  static void* const start = mmap(nullptr, std::size_t{1} << 29, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return static_cast<char*>(start);
}

MPI_File scratch_file() {
  MPI_File file = MPI_FILE_NULL;
  MPI_File_open(MPI_COMM_WORLD, "scratch",
                MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
  return file;
}

}  // namespace

[[gnu::noinline]] void gather(int rank) {
  const std::vector<int> counts{8, 0, 8};
  const std::vector<int> places{0, kGarbage, 24 * kMillion};
  const std::vector<int> unread(kRanks, kGarbage);
  const bool is_root = rank == 2;
  const char own[8] = {};
  MPI_Gatherv(own, counts[rank], MPI_BYTE, memory(), (is_root ? counts : unread).data(),
              (is_root ? places : unread).data(), MPI_BYTE, 2, MPI_COMM_WORLD);
  MPI_Gather(is_root ? MPI_IN_PLACE : own, is_root ? kGarbage : 2, MPI_INT, memory(),
             is_root ? 2 : kGarbage, MPI_INT, 2, MPI_COMM_WORLD);
}

[[gnu::noinline]] void broadcast() {
  for (const int count : {10, kMillion, 20})
    MPI_Bcast(memory(), count, MPI_DOUBLE, 0, MPI_COMM_WORLD);
}

[[gnu::noinline]] void write_file(int rank) {
  MPI_File file = scratch_file();
  MPI_File_write_at_all(file, MPI_Offset{rank} * 5 * kMillion, memory(), 100, MPI_BYTE,
                        MPI_STATUS_IGNORE);
  MPI_File_seek(file, MPI_Offset{1000} * kMillion, MPI_SEEK_SET);
  MPI_File_close(&file);
}

[[gnu::noinline]] void put(int rank) {
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create(memory(), MPI_Aint{4} * kMillion, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Put(memory(), 8, MPI_BYTE, (rank + 1) % kRanks, MPI_Aint{3} * kMillion, 8, MPI_BYTE, window);
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
}

[[gnu::noinline]] void make_type() {
  const std::vector<int> places{0, 200 * kMillion};
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_indexed_block(2, 1, places.data(), MPI_BYTE, &type);
  MPI_Type_free(&type);
}

// This site has shown that it keeps its offset in 64 bits.
[[gnu::noinline]] void seek_far(MPI_File file, MPI_Offset offset) {
  if (MPI_File_seek(file, offset, MPI_SEEK_SET) != MPI_SUCCESS) MPI_Abort(MPI_COMM_WORLD, 1);
}

// The target's displacement is an address, which is low in a program that is not relocatable.
[[gnu::noinline]] void put_at_address(int rank) {
  void* const low = mmap(reinterpret_cast<void*>(0x70000000), 4096, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_attach(window, low, 4096);
  MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window);
  MPI_Put(memory(), 8, MPI_BYTE, rank, reinterpret_cast<MPI_Aint>(low), 8, MPI_BYTE, window);
  MPI_Win_unlock(rank, window);
  MPI_Win_detach(window, low);
  MPI_Win_free(&window);
}

int main(int /*argc*/, char** argv) {
  return run_scenario(argv[1], {{"growing",
                                 [](int rank) {
                                   gather(rank);
                                   broadcast();
                                   write_file(rank);
                                   put(rank);
                                   make_type();
                                 }},
                                {"safe", [](int rank) {
                                   MPI_File file = scratch_file();
                                   seek_far(file, kGarbage);
                                   seek_far(file, MPI_Offset{kGarbage} * 2);
                                   MPI_File_close(&file);
                                   put_at_address(rank);
                                 }}});
}
