#include "rma/calls.hpp"

#include <cstdlib>
#include <optional>

#include "mpi/failure.hpp"
#include "mpi/quirks.hpp"
#include "rma/transfer.hpp"
#include "triage/small.hpp"
#include "wrapped/repair.hpp"

namespace sluice::rma {
namespace {

// In a dynamic window a displacement is an address, and the datatype may hold the rest of it.
void mend_target(const CallInfo& call, TargetArguments& target) {
  if (target.count >= 0 && (target.displacement >= 0 || target.rank == MPI_PROC_NULL)) return;
  std::optional<Window::Extent> extent;
  bool is_dynamic = false;
  {
    const Lock lock;
    const Window& window = window_of(target.window);
    is_dynamic = window.is_dynamic;
    if (target.rank >= 0 && target.rank < std::ssize(window.extents))
      extent = window.extents[target.rank];
  }
  Repair repair(call);
  target.count = repair.count(target.count);
  if (is_dynamic || target.rank == MPI_PROC_NULL) return;
  target.displacement = repair.natural("target displacement", target.displacement, MPI_ERR_ARG);
  const Count start = extent ? product_or_huge(target.displacement, extent->unit) : kHuge;
  if (start == kHuge || span_of(start, target.count, target.type).last > extent->size) {
    throw Failure{
        MPI_ERR_RMA_RANGE,
        text("the target's displacement or count wrapped past 2^31, and the window of rank ",
             target.rank, " is too small for what was meant: ", target.count, " items at ",
             target.displacement, ".\nCompute its size in 64 bits.")};
  }
  repair.approve();
}

// Has split(transfer) make the call, unless it plainly needs nothing.
template <class Args>
int transfer_to(Call<Args> call, Leaves leaves, bool writes, auto split) {
  require(call.win != MPI_WIN_NULL, MPI_ERR_WIN);
  TargetArguments target{call.win, call.target, call.target_disp, 1, call.type, writes};
  Count bytes = 0;
  if constexpr (requires { call.count; }) {
    bytes = weight(call);
    target.count = call.target_count;
    target.type = call.target_type;
  }
  mend_target(call, target);
  call.target_disp = target.displacement;
  if constexpr (requires { call.count; }) {
    if (call.target == MPI_PROC_NULL) {
      Repair(call).count(call.count);
      call.count = call.target_count = 0;
      if constexpr (requires { call.operand_count; }) call.operand_count = 0;
    }
  }
  gpu::Path path = gpu::path_of(call);
  if (gpu::may_matter() && call.target != MPI_PROC_NULL &&
      bytes_of(target.count, target.type) > 0) {
    const Count address = span_of(call.target_disp, target.count, target.type).first;
    if (leaves == Leaves::elements) {
      require_accumulates(call.win, call.target, address);
    } else if (gpu::may_be_on_device(call.buf, call.type) &&
               !takes_device_origins(call.win, call.target, address)) {
      path = gpu::Path::host_only;
    }
  }
  const bool is_plain = bytes < std::min<Count>(threshold, gpu::vendor_rma_limit()) &&
                        path == gpu::path_of(call) && !gpu::may_need_staging(call) &&
                        !is_mirrored(call.win, call.target);
  if (is_plain || call.target == MPI_PROC_NULL) return call.forward();
  Transfer transfer(call, path, target, leaves);
  return split(transfer);
}

const Origin& main_buffer(const auto& call, Transfer& transfer, Access access) {
  const Count count = Repair::of(call, call.buf, call.count, call.type, access);
  return transfer.add_origin(call.buf, count, call.type, access);
}

// Put, Get and Accumulate, whose arguments differ only in `more`.
int move_one_way(const auto& call, Leaves leaves, Access access, auto function, auto... more) {
  return transfer_to(call, leaves, access == Access::read, [&](Transfer& transfer) {
    const Origin& origin = main_buffer(call, transfer, access);
    const Count bytes = access == Access::read ? origin.typed.size() : transfer.target_size();
    if (transfer.is_harmless(weight(call))) return call.forward();
    require(bytes <= origin.typed.size(), MPI_ERR_TYPE);
    return transfer.run(bytes, [&](Chunks::Range range, MPI_Aint disp, const View& target) {
      const View& part = transfer.lend(origin, range);
      return function(part.buffer, part.count, part.type, call.target, disp, target.count,
                      target.type, more..., call.win);
    });
  });
}

// The atomic calls on one element, which are never split. `buffers` point into the call.
template <class Args>
int move_element(Call<Args>& call, bool writes, std::vector<std::pair<void**, Access>> buffers) {
  return transfer_to(call, Leaves::elements, writes, [&](Transfer& transfer) {
    std::vector<const Origin*> origins;
    origins.reserve(buffers.size());
    for (const auto& [buffer, access] : buffers) {
      origins.push_back(&transfer.add_origin(*buffer, 1, call.type, access));
    }
    return transfer.run(transfer.target_size(), [&](auto range, MPI_Aint disp, const View&) {
      for (std::size_t i = 0; i < buffers.size(); ++i) {
        *buffers[i].first = transfer.lend(*origins[i], range).buffer;
      }
      call.target_disp = disp;
      return call.forward();
    });
  });
}

}  // namespace

// Chunks of whole runs add no short one; for others the network atomics have to be off.
void prepare_mpi() {
  if (quirk::kDropsShortFetches &&
      Limits::configured().chunk(Work::reduction, true) % kOpenMpiRun != 0) {
    setenv("OMPI_MCA_osc_rdma_network_max_amo", "0", /*replace=*/0);
  }
}

int put(Call<args::Put> call) { return move_one_way(call, Leaves::bytes, Access::read, real::Put); }
int get(Call<args::Get> call) {
  return move_one_way(call, Leaves::bytes, Access::write, real::Get);
}

int accumulate(Call<args::Accumulate> call) {
  return move_one_way(call, Leaves::elements, Access::read, real::Accumulate, call.op);
}

int get_accumulate(Call<args::GetAccumulate> call) {
  const bool writes = call.op != MPI_NO_OP;
  return transfer_to(call, Leaves::elements, writes, [&](Transfer& transfer) {
    const Origin& results = main_buffer(call, transfer, Access::write);
    const Count count =
        writes ? Repair::of(call, call.operand, call.operand_count, call.operand_type, Access::read)
               : 0;
    const Origin& operands =
        transfer.add_origin(call.operand, count, call.operand_type, Access::read);
    if (transfer.is_harmless(weight(call))) return call.forward();
    const Count bytes = transfer.target_size();
    require(bytes <= results.typed.size() && operands.typed.size() <= bytes, MPI_ERR_TYPE);
    return transfer.run(bytes, [&](Chunks::Range range, MPI_Aint disp, const View& target) {
      const View& operand = transfer.lend(operands, range);
      const View& result = transfer.lend(results, range);
      // Target elements beyond the last operand are only fetched.
      return real::Get_accumulate(operand.buffer, operand.count, operand.type, result.buffer,
                                  result.count, result.type, call.target, disp, target.count,
                                  target.type, operand.count > 0 ? call.op : MPI_NO_OP, call.win);
    });
  });
}

int fetch_and_op(Call<args::FetchAndOp> call) {
  if (call.op == MPI_NO_OP) return move_element(call, false, {{&call.buf, Access::write}});
  return move_element(call, true, {{&call.operand, Access::read}, {&call.buf, Access::write}});
}

int compare_and_swap(Call<args::CompareAndSwap> call) {
  return move_element(
      call, true,
      {{&call.operand, Access::read}, {&call.compared, Access::read}, {&call.buf, Access::write}});
}

}  // namespace sluice::rma
