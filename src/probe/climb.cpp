// One rank of the probe: repeats an operation at doubling sizes, and checks every word. It is
// compiled for each ABI, and calls the PMPI_ names, as Sluice does.
#include <algorithm>
#include <array>
#include <functional>
#include <vector>

#include "base/text.hpp"
#include "mpi/abi.hpp"
#include "probe/buffer.hpp"
#include "probe/protocol.hpp"
#include "probe/verdict.hpp"

#ifdef OPEN_MPI
void* sluice_mpi_object(const char* name) { return dlsym(RTLD_DEFAULT, name); }
#endif

namespace sluice::probe {
namespace {

template <class... Arguments>
void mpi(const char* name, Arguments... arguments) {
  if (call(text("PMPI_", name).c_str(), arguments...) != MPI_SUCCESS) {
    give_up("probe: failed errs\n");
  }
}

Count smallest_of_all(Count own) {
  Count smallest = 0;
  mpi("Allreduce", &own, &smallest, 1, MPI_INT64_T, MPI_MIN, MPI_COMM_WORLD);
  return smallest;
}

// One operation at one size. Two-party operations go from the first rank to the last, which is
// the likeliest to be on another host.
struct Trial {
  int rank;
  int last;
  int words;
  Buffer& out;
  Buffer& in;

  [[nodiscard]] Word word_of(int owner, Count index) const {
    constexpr Word kScrambler = 0x9e3779b97f4a7c15;
    return (index + 1) * kScrambler + static_cast<Word>(words) * (owner + 1);
  }
  [[nodiscard]] bool came_from(int owner) const {
    return in.holds([&](Count index) { return word_of(owner, index); });
  }

  [[nodiscard]] bool send() const {
    if (rank == 0) mpi("Send", out.data(), words, MPI_UINT64_T, last, 0, MPI_COMM_WORLD);
    if (rank != last) return true;
    mpi("Recv", in.data(), words, MPI_UINT64_T, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return came_from(0);
  }

  [[nodiscard]] bool bcast() const {
    mpi("Bcast", (rank == 0 ? out : in).data(), words, MPI_UINT64_T, 0, MPI_COMM_WORLD);
    return rank == 0 || came_from(0);
  }

  [[nodiscard]] bool allreduce() const {
    mpi("Allreduce", out.data(), in.data(), words, MPI_UINT64_T, MPI_BOR, MPI_COMM_WORLD);
    return in.holds([&](Count index) {
      Word all = 0;
      for (int owner = 0; owner <= last; ++owner) all |= word_of(owner, index);
      return all;
    });
  }

  // The size is a rank's total, since the MPI may move all the pieces as one.
  [[nodiscard]] bool alltoall() const {
    const int piece = words / (last + 1);
    mpi("Alltoall", out.data(), piece, MPI_UINT64_T, in.data(), piece, MPI_UINT64_T,
        MPI_COMM_WORLD);
    return in.holds([&](Count index) -> Word {
      if (index >= Count{piece} * (last + 1)) return 0;
      return word_of(static_cast<int>(index / piece), Count{rank} * piece + index % piece);
    });
  }

  // The first rank makes one RMA call between its `origin` and the last rank's `target`.
  template <class... Op>
  void access(const char* name, Buffer& origin, Buffer& target, Op... op) const {
    MPI_Win window{};
    const MPI_Aint bytes = MPI_Aint{words} * MPI_Aint{sizeof(Word)};
    mpi("Win_create", target.data(), bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    mpi("Win_set_errhandler", window, MPI_ERRORS_RETURN);
    mpi("Win_fence", 0, window);
    if (rank == 0) {
      mpi(name, origin.data(), words, MPI_UINT64_T, last, MPI_Aint{0}, words, MPI_UINT64_T, op...,
          window);
    }
    mpi("Win_fence", 0, window);
    mpi("Win_free", &window);
  }

  [[nodiscard]] bool put() const {
    access("Put", out, in);
    return rank != last || came_from(0);
  }

  [[nodiscard]] bool get() const {
    access("Get", in, out);
    return rank != 0 || came_from(last);
  }

  [[nodiscard]] bool accumulate() const {
    access("Accumulate", out, in, MPI_SUM);
    return rank != last || came_from(0);
  }
};

struct Operation {
  std::string_view name;
  bool (Trial::*run)() const;
  int copies;  // Of the message in a rank's memory, the MPI's own temporaries included.
};

constexpr std::array<Operation, 7> kOperations{{
    {"send", &Trial::send, 2},
    {"bcast", &Trial::bcast, 2},
    {"allreduce", &Trial::allreduce, 4},
    {"alltoall", &Trial::alltoall, 3},
    {"put", &Trial::put, 2},
    {"get", &Trial::get, 2},
    {"accumulate", &Trial::accumulate, 4},
}};

// What each rank may take: its share of four fifths of what is free on the tightest host.
Count memory_budget(Gpu* gpu, int rank_count) {
  std::array<char, 256> own{};
  gethostname(own.data(), own.size() - 1);
  std::vector<decltype(own)> hosts(rank_count);
  constexpr int kLength = own.size();
  mpi("Allgather", own.data(), kLength, MPI_BYTE, hosts.data(), kLength, MPI_BYTE, MPI_COMM_WORLD);
  const Count free = std::min(free_host_memory(), gpu != nullptr ? gpu->free_memory() : kHuge);
  return smallest_of_all(free / 5 * 4 / std::count(hosts.begin(), hosts.end(), own));
}

// Returns why the climb ended. A failure ends the process instead.
std::string_view run(const Climb& climb, Gpu* gpu) {
  int rank = 0;
  int rank_count = 0;
  mpi("Comm_rank", MPI_COMM_WORLD, &rank);
  mpi("Comm_size", MPI_COMM_WORLD, &rank_count);
  if (rank_count < 2) give_up("probe: alone\n");
  mpi("Comm_set_errhandler", MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  if (smallest_of_all(!climb.on_device || gpu != nullptr ? 1 : 0) == 0) return "probe: no-gpu\n";
  const Count budget = memory_budget(gpu, rank_count);
  const Operation& operation =
      *std::find_if(kOperations.begin(), kOperations.end(),
                    [&](const Operation& each) { return each.name == climb.operation; });

  if (gpu != nullptr) tell(text("probe: vendor ", gpu::kVendorNames[gpu->api], "\n"));
  tell("probe: started\n");
  allow(climb.patience);
  for (Count bytes = climb.first; bytes <= climb.last; bytes *= 2) {
    if (bytes * operation.copies > budget) return "probe: out-of-memory\n";
    const auto start = std::chrono::steady_clock::now();
    const int words = static_cast<int>(bytes / Count{sizeof(Word)});
    Buffer out(words, gpu);
    Buffer in(words, gpu);
    const bool allocated = out.data() != nullptr && in.data() != nullptr;
    if (smallest_of_all(allocated ? 1 : 0) == 0) return "probe: out-of-memory\n";

    const Trial trial{rank, rank_count - 1, words, out, in};
    out.fill([&](Count index) { return trial.word_of(rank, index); });
    in.fill([](Count) { return 0; });
    if (!std::invoke(operation.run, trial)) give_up("probe: failed corrupts\n");
    mpi("Barrier", MPI_COMM_WORLD);
    if (rank == 0) tell(text("probe: passed ", bytes, "\n"));
    // The next size should take twice as long; on a slow network that may outlast the patience.
    allow(climb.patience + 4 * (std::chrono::steady_clock::now() - start));
  }
  return "probe: done\n";
}

}  // namespace
}  // namespace sluice::probe

int sluice_probe_climb(const sluice::probe::Climb& climb) {
  using namespace sluice::probe;
  constexpr auto kStartUp = std::chrono::minutes(2);
  allow(kStartUp + climb.patience);
  // Some GPU-aware MPIs want the context before they start.
  const std::unique_ptr<Gpu> gpu = climb.on_device ? Gpu::first() : nullptr;
  mpi("Init", nullptr, nullptr);
  report_crashes();
  tell(run(climb, gpu.get()));
  mpi("Finalize");
  return EXIT_SUCCESS;
}
