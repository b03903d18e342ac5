// A blocking broadcast within one group is the MPI's own, a chunk at a time. The other forms cannot
// make further calls on the communicator, and use a pipelined tree.
#include "collective/calls.hpp"
#include "collective/pacer.hpp"
#include "datatype/view.hpp"
#include "diagnostics/say.hpp"

namespace sluice::collective {
namespace {

class Broadcast final : public Schedule {
 public:
  Broadcast(const CallInfo& its_call, Venue venue, Block data, int root)
      : Schedule(its_call, std::move(venue)), data_(std::move(data)), root_(root) {}

 private:
  [[nodiscard]] Count bytes_to_move() const override {
    return data_.size() > 0 ? data_.size() : -1;
  }

  Task transfer() override {
    for (const Chunks::Range range : Chunks(data_.size(), kSegment)) {
      const Block segment = slice(data_, range.first, range.last);
      if (!shape().is_inter) {
        co_await spread(segment, root_);
      } else if (root_ == MPI_ROOT) {
        co_await route_.send(peer(0), segment);
      } else {
        if (shape().rank == 0) co_await route_.receive(peer(root_), segment);
        co_await spread(segment, 0);
      }
    }
  }

  Block data_;
  int root_;
};

int broadcast_in_chunks(Call<args::Bcast> call, const Block& data, const Limits& limits) {
  log_split(call.name, data.size(), limits.limit);
  Pacer pacer(call.comm);
  for (const auto [first, last] : Chunks(data.size(), limits.chunk(Work::transfer))) {
    pacer.before_chunk();
    const View chunk(slice(data, first, last));
    call.buf = chunk.buffer;
    call.count = chunk.count;
    call.type = chunk.type;
    pass_on(call.forward());
  }
  return MPI_SUCCESS;
}

}  // namespace

int broadcast(Call<args::Bcast> call) {
  return unless_small(call, [&](Venue venue) {
    const Communicator& comm = *venue.communicator;
    Block data;
    if (call.root != MPI_PROC_NULL) {
      const Access access = comm.shape.is_root(call.root) ? Access::read : Access::write;
      data =
          layout_of(call.buf, Repair::of(call, call.buf, call.count, call.type, access), call.type);
    }
    if (call.form == Form::blocking && !comm.shape.is_inter) {
      return broadcast_in_chunks(call, data, comm.channel->limits);
    }
    call.count = 0;
    return std::make_shared<Broadcast>(call, std::move(venue), data, call.root)->run(call);
  });
}

}  // namespace sluice::collective
