#include "rma/calls.hpp"

#include <cstdlib>

#include "datatype/view.hpp"
#include "diagnostics/say.hpp"
#include "request/operation.hpp"
#include "wrapped/repair.hpp"

namespace sluice::rma {
namespace {

// After this many chunks the MPI gets a chance to retire them, before it runs out of requests.
constexpr Count kChunksPerBreath = 64;

// The data at both ends. An accumulate is cut between elements, which keeps each one atomic; its
// chunks are issued in order, which keeps the order between calls.
struct Transfer {
  Block origin;
  Block target;
  Count bytes;
  Count chunk;
};

enum class Direction { to_target, from_target };

Transfer plan(const auto& call, Direction direction, Leaves leaves) {
  const Access access = direction == Direction::to_target ? Access::read : Access::write;
  const Count count = Repair::of(call, call.buf, call.count, call.type, access);
  const Count target_count = Repair(call).count(call.target_count);
  if (call.target == MPI_PROC_NULL) return {{}, {}, 0, 1};
  Block origin = layout_of(call.buf, count, call.type, leaves);
  Block target = layout_of(Count{0}, target_count, call.target_type, leaves);
  const Count bytes = (direction == Direction::to_target ? origin : target).size();
  require(bytes <= std::min(origin.size(), target.size()), MPI_ERR_TYPE);

  const Limits limits = Limits::local();
  log_split(call.name, bytes, limits.limit);
  if (leaves == Leaves::bytes || bytes == 0) {
    return {std::move(origin), std::move(target), bytes, limits.chunk(Work::transfer)};
  }
  require(is_uniform(origin) && is_uniform(target) &&
              first_leaf(origin).size() == first_leaf(target).size(),
          MPI_ERR_TYPE);
  const Count element = first_leaf(target).size();
  const Count chunk = limits.chunk(Work::reduction) / element * element;
  return {std::move(origin), std::move(target), bytes, chunk};
}

// Calls issue(origin, target, range) for each chunk. The target's displacement unit is unknown
// here, so each chunk keeps the call's displacement and has its own offset in its datatype.
int issue_chunks(const auto& call, const Transfer& transfer, auto issue) {
  Count issued = 0;
  for (const Chunks::Range range : Chunks(transfer.bytes, transfer.chunk)) {
    pass_on(issue(View(slice(transfer.origin, range.first, range.last)),
                  View(slice(transfer.target, range.first, range.last), View::Origin::zero),
                  range));
    if (++issued % kChunksPerBreath == 0) progress();
  }
  if (call.form == Form::blocking) return MPI_SUCCESS;
  // The request forms are legal only where a flush is. Their own requests will not do: MPICH 4.0
  // completes an Rget with a derived target type before the data has arrived.
  if (issued > 0) pass_on(real::Win_flush_local(call.target, call.win));
  *call.request = completed_request();
  return MPI_SUCCESS;
}

int put_or_get(const auto& call, Direction direction, auto function) {
  return issue_chunks(call, plan(call, direction, Leaves::bytes),
                      [&](const View& origin, const View& target, Chunks::Range /*range*/) {
                        return function(origin.buffer, origin.count, origin.type, call.target,
                                        call.target_disp, target.count, target.type, call.win);
                      });
}

}  // namespace

// Open MPI's RDMA component cuts a Get_accumulate with a derived type, as every chunk has, into
// runs of 4 KiB. It does a run of up to 32 elements with network atomics, and then drops what it
// fetched. Chunks of whole runs add no short one; for others the atomics have to be off.
void prepare_mpi() {
#ifdef OPEN_MPI
  if (Limits::configured().chunk(Work::reduction) % (4 * kKiB) != 0) {
    setenv("OMPI_MCA_osc_rdma_network_max_amo", "0", /*replace=*/0);
  }
#endif
}

int put(Call<args::Put> call) { return put_or_get(call, Direction::to_target, real::Put); }
int get(Call<args::Get> call) { return put_or_get(call, Direction::from_target, real::Get); }

int accumulate(Call<args::Accumulate> call) {
  return issue_chunks(call, plan(call, Direction::to_target, Leaves::elements),
                      [&](const View& origin, const View& target, Chunks::Range /*range*/) {
                        return real::Accumulate(origin.buffer, origin.count, origin.type,
                                                call.target, call.target_disp, target.count,
                                                target.type, call.op, call.win);
                      });
}

int get_accumulate(Call<args::GetAccumulate> call) {
  const Transfer transfer = plan(call, Direction::from_target, Leaves::elements);
  Block operands;
  if (call.op != MPI_NO_OP && transfer.bytes > 0) {
    const Count count =
        Repair::of(call, call.operand, call.operand_count, call.operand_type, Access::read);
    operands = layout_of(call.operand, count, call.operand_type, Leaves::elements);
    require(is_uniform(operands) && operands.size() <= transfer.bytes, MPI_ERR_TYPE);
  }
  return issue_chunks(call, transfer, [&](const View& result, const View& target, auto range) {
    // Target elements beyond the last operand are only fetched.
    const View operand(slice(operands, range.first, std::min(range.last, operands.size())));
    return real::Get_accumulate(operand.buffer, operand.count, operand.type, result.buffer,
                                result.count, result.type, call.target, call.target_disp,
                                target.count, target.type, operand.count > 0 ? call.op : MPI_NO_OP,
                                call.win);
  });
}

}  // namespace sluice::rma
