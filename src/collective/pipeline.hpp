// Makes a blocking collective in chunks, each a call of the MPI's own.
#pragma once

#include <utility>

#include "collective/pacer.hpp"
#include "collective/runs.hpp"
#include "comm/communicator.hpp"
#include "gpu/stage.hpp"
#include "mpi/failure.hpp"

namespace sluice::collective {

// Only a blocking call can make further calls on the communicator. Each has to end before the next
// starts, which idles the links of a network. But the MPI may use shared memory or a GPU better.
inline bool can_go_in_chunks(const CallInfo& call, const Communicator& comm) {
  const Channel& channel = *comm.channel;
  const int most_ranks = channel.spans_hosts && !channel.may_have_gpus ? 2 : kMostRanksInRing;
  return call.form == Form::blocking && !comm.shape.is_inter && comm.shape.size <= most_ranks;
}

// Ranks do not know each other's kinds of memory, so they ask when that would change the chunk.
inline Count agreed_chunk(const Communicator& comm, Work work, bool is_on_device) {
  const Limits& limits = comm.channel->limits;
  Count chunk = limits.chunk(work, is_on_device, comm.shape.size);
  if (limits.chunk(work, true, comm.shape.size) != limits.chunk(work, false, comm.shape.size)) {
    pass_on(real::Allreduce(MPI_IN_PLACE, &chunk, 1, MPI_INT64_T, MPI_MIN, comm.handle));
  }
  return chunk;
}

// While the MPI works on one chunk, the next is fetched from the GPU and the last is stored.
template <class Args>
class Pipeline {
 public:
  explicit Pipeline(MPI_Comm comm) : pacer_(comm) {}

  void add(const Call<Args>& step, gpu::Shadows shadows) {
    shadows.start_fetch();
    advance();
    next_ = step;
    fetching_ = std::move(shadows);
  }

  int finish() {
    advance();
    storing_.wait();
    return MPI_SUCCESS;
  }

 private:
  void advance() {
    if (next_.forwarder == nullptr) return;
    pacer_.before_chunk();
    fetching_.wait();
    pass_on(next_.forward());
    Meter::count(bytes_of(next_.count, next_.type));
    fetching_.start_store();
    storing_.wait();
    storing_ = std::exchange(fetching_, gpu::Shadows());
  }

  Pacer pacer_;
  Call<Args> next_{};
  gpu::Shadows fetching_;
  gpu::Shadows storing_;
};

}  // namespace sluice::collective
