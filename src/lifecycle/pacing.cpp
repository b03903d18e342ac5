#include "lifecycle/pacing.hpp"

#include <array>
#include <atomic>
#include <tuple>

#include "comm/communicator.hpp"
#include "lifecycle/wrapper.hpp"
#include "rma/window.hpp"

namespace sluice::lifecycle {
namespace {

std::atomic<Count> period_of_sends = kHuge;

// Ranks that share a counter, and threads that lose a count, only move the next synchronous call.
class CallsByRank {
 public:
  bool is_due(int rank) {
    std::atomic<Count>& calls = calls_[static_cast<unsigned>(rank) % calls_.size()];
    const Count made = calls.load(std::memory_order_relaxed) + 1;
    // Sluice's own calls under the Lock must not wait, and have flow control.
    const bool is_due = made >= period_of_sends.load(std::memory_order_relaxed) && !Lock::is_held();
    calls.store(is_due ? 0 : made, std::memory_order_relaxed);
    return is_due;
  }

 private:
  std::array<std::atomic<Count>, 4096> calls_{};
};

constinit CallsByRank sends;
constinit CallsByRank puts;

template <auto& Synchronous>
struct PaceSend {
  static int call(auto send, const void* data, auto count, MPI_Datatype type, int dest,
                  auto... rest) {
    return (sends.is_due(dest) ? Synchronous : send)(data, count, type, dest, rest...);
  }
};

auto last_of(auto... arguments) {
  return std::get<sizeof...(arguments) - 1>(std::tuple(arguments...));
}

struct PaceCollective {
  static int call(auto collective, auto... arguments) {
    const int result = collective(arguments...);
    MPI_Comm comm = last_of(arguments...);
    const auto known = recall(comm);
    const bool is_due = known && ++known->paced_calls % known->limits().pace == 0;
    return is_due && result == MPI_SUCCESS ? real::Barrier(comm) : result;
  }
};

// Only a passive target can be flushed. An active one bounds its origins by its epochs.
struct PacePut {
  static int call(auto put, const void* data, auto count, MPI_Datatype type, int target,
                  auto... rest) {
    const int result = put(data, count, type, target, rest...);
    if (result != MPI_SUCCESS || target == MPI_PROC_NULL || !puts.is_due(target)) return result;
    MPI_Win window = last_of(rest...);
    if (const Lock lock; rma::window_of(window).locks == 0) return result;
    return real::Win_flush(target, window);
  }
};

}  // namespace

void start_pacing(Count period) {
  if (period_of_sends.exchange(std::min<Count>(period, period_of_sends)) != kHuge) return;
  using namespace real;
  wrap_calls<PaceSend<Ssend>, Send>();
  wrap_calls<PaceSend<Ssend_c>, Send_c>();
  wrap_calls<PaceSend<Issend>, Isend>();
  wrap_calls<PaceSend<Issend_c>, Isend_c>();
  wrap_calls<PaceCollective, Bcast, Bcast_c, Gather, Gather_c, Gatherv, Gatherv_c, Scatter,
             Scatter_c, Scatterv, Scatterv_c, Reduce, Reduce_c, Scan, Scan_c, Exscan, Exscan_c>();
  wrap_calls<PacePut, Put, Put_c, Accumulate, Accumulate_c>();
}

}  // namespace sluice::lifecycle
