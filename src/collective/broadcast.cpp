// A blocking broadcast is the MPI's own, a chunk at a time, where can_go_in_chunks() says so. The
// others go down two trees, as long strided data does.
#include "collective/calls.hpp"
#include "collective/pipeline.hpp"
#include "log/say.hpp"

namespace sluice::collective {
namespace {

class Broadcast final : public Schedule {
 public:
  Broadcast(const CallInfo& its_call, Context context, Block data, int root)
      : Schedule(its_call, std::move(context)), data_(std::move(data)), root_(root) {}

 private:
  [[nodiscard]] Count bytes_to_move() const override {
    return data_.size() > 0 ? data_.size() : -1;
  }

  Task transfer() override {
    return in_runs(data_, shape().ranks(),
                   [this](Block part, Count run) { return pass_down(std::move(part), run); });
  }

  Task pass_down(Block data, Count run) {
    const auto [is_inter, rank, size, peers] = shape();
    const int tag = tag_of(run, Phase::across);
    if (root_ == MPI_ROOT) {
      co_return co_await route_.send(peer(links_in_order(peers, 0, run).top), data, tag);
    }
    const Links links =
        is_inter ? links_in_order(size, rank, run) : links_below(root_, size, rank, run);
    if (is_inter && !links.parent) co_await route_.receive(peer(root_), data, tag);
    co_await spread(data, links, run);
  }

  Block data_;
  int root_;
};

// Scattered data is packed, so that all ranks pass the same count and type: Open MPI cuts a
// broadcast into segments by them.
int broadcast_in_chunks(Call<args::Bcast> call, const Block& data, const Context& context) {
  const Communicator& comm = *context.communicator;
  log_split(call.name, data.size(), context.limit);
  const bool is_root = comm.shape.is_root(call.root);
  const bool is_copied = !data.is_dense() || gpu::must_stage(data, gpu::Path::ordinary);
  const Count chunk_size = agreed_chunk(comm, Work::transfer, gpu::is_on_device(data));
  Pipeline<args::Bcast> pipeline(call.comm);
  for (const auto [first, last] : Chunks(data.size(), chunk_size)) {
    Block chunk = slice(data, first, last);
    gpu::Shadows copy;
    if (is_copied) {
      gpu::Stage stage = gpu::Stage::packed(chunk);
      chunk = stage.host();
      copy.add(std::move(stage), is_root, is_root ? 0 : kHuge);
    }
    call.buf = pointer_to(chunk.offset);
    call.count = chunk.count;
    call.type = MPI_BYTE;
    pipeline.add(call, std::move(copy));
  }
  return pipeline.finish();
}

// For a long broadcast, packing takes more time than asking whether any rank would have to.
bool is_better_unpacked(const Block& data, const Communicator& comm) {
  constexpr Count kLongestPacked = 16 * kMiB;
  if (data.size() <= kLongestPacked) return false;
  int is_scattered = data.is_dense() ? 0 : 1;
  pass_on(real::Allreduce(MPI_IN_PLACE, &is_scattered, 1, MPI_INT, MPI_MAX, comm.handle));
  return is_scattered != 0;
}

}  // namespace

int broadcast(Call<args::Bcast> call) {
  return unless_small(call, [&](Context context) {
    const Communicator& comm = *context.communicator;
    const bool is_root = comm.shape.is_root(call.root);
    Block data;
    if (call.root != MPI_PROC_NULL) {
      const Access access = is_root ? Access::read : Access::write;
      data =
          layout_of(call.buf, Repair::of(call, call.buf, call.count, call.type, access), call.type);
    }
    if (context.is_small) {
      return forward_staged(call, [&](Call<args::Bcast>& staged, gpu::Shadows& shadows) {
        if (data.size() == 0) return;
        shadows.add_items(staged.buf, staged.count, staged.type,
                          is_root ? Access::read : Access::write);
      });
    }
    if (gpu::must_stage(data, gpu::Path::ordinary)) log_staged(call.name, data.size());
    if (can_go_in_chunks(call, comm) && !is_better_unpacked(data, comm)) {
      return broadcast_in_chunks(call, data, context);
    }
    call.count = 0;
    return std::make_shared<Broadcast>(call, std::move(context), data, call.root)->run(call);
  });
}

}  // namespace sluice::collective
