// Both ends of a partitioned message know its length, so it needs no head. It leaves when its last
// partition is ready, which is all that the standard promises.
#include "datatype/decode.hpp"
#include "log/say.hpp"
#include "mpi/status.hpp"
#include "p2p/calls.hpp"
#include "p2p/exchange.hpp"
#include "request/relay.hpp"
#include "transfer/route.hpp"

namespace sluice::p2p {
namespace {

class Partitions {
 public:
  virtual ~Partitions() = default;
  virtual int mark_ready(const char* name, int partition) = 0;
  virtual int test_arrival(int partition, int* flag) = 0;
};

class Partitioned final : public Operation, public Partitions {
 public:
  Partitioned(const Call<args::Psend>& init, std::shared_ptr<Communicator> communicator, bool sends)
      : Operation(init, std::move(communicator)),
        sends_(sends),
        partitions_(init.partitions),
        peer_(init.peer),
        tag_(init.tag),
        data_(
            layout_of(init.buf, product_or_huge(init.partitions, init.per_partition), init.type)) {
    // They match in the order of their init calls.
    const Lock lock;
    const auto number = communicator_->partitioned_pairs[{sends, peer_, tag_}]++;
    context_ = mix(mix_text(communicator_->key, "partitioned"), number);
  }

  int mark_ready(const char* name, int partition) override {
    if (!sends_ || !is_active()) return raise(name, {MPI_ERR_REQUEST, ""});
    if (partition < 0 || partition >= partitions_) return raise(name, {MPI_ERR_ARG, ""});
    if (--unready_ != 0) return MPI_SUCCESS;
    {
      const Lock lock;
      all_ready_.raise();
    }
    progress();
    return MPI_SUCCESS;
  }

  int test_arrival(int /*partition*/, int* flag) override {
    progress();
    *flag = test() ? 1 : 0;
    return MPI_SUCCESS;
  }

 private:
  void begin() override {
    unready_ = sends_ ? partitions_ : 0;
    attend(transfer());
  }

  Task transfer() {
    if (!sends_) status_.MPI_SOURCE = peer_;
    if (peer_ == MPI_PROC_NULL) co_return;
    while (unready_ > 0) co_await all_ready_.next();
    const Route route(*communicator_->channel, context_, outcome_);
    if (sends_) {
      log_split(call.name, data_.size(), communicator_->limits().shared_limit);
      co_await route.send(communicator_->peer(peer_), data_, tag_);
    } else {
      // The standard wants equal lengths, but MPICH lets the receiver have room to spare.
      Count bytes = 0;
      co_await route.receive_and_count(communicator_->peer(peer_), data_, tag_, &bytes);
      status_.MPI_TAG = tag_;
      set_bytes(status_, bytes);
    }
  }

  bool sends_;
  int partitions_;
  int peer_;
  int tag_;
  Block data_;
  Key context_ = 0;
  std::atomic<int> unready_ = 0;
  Signal all_ready_;
};

// A small message in GPU memory stays the MPI's own, as the other end expects. Each partition is
// copied when the program says that it is ready, or hears that it has arrived.
class StagedPartitions final : public Relay, public Partitions {
 public:
  StagedPartitions(const Call<args::Psend>& init, std::shared_ptr<Communicator> communicator,
                   const Block& data, bool sends)
      : Relay(init, std::move(communicator)),
        stage(gpu::Stage::packed(data)),
        data_(data),
        is_copied_(init.partitions),
        sends_(sends) {}

  int mark_ready(const char* /*name*/, int partition) override {
    if (sends_) copy(partition);
    return real::Pready(partition, real_request);
  }

  int test_arrival(int partition, int* flag) override {
    pass_on(real::Parrived(real_request, partition, flag));
    if (*flag != 0 && is_active()) copy(partition);
    return MPI_SUCCESS;
  }

  const gpu::Stage stage;

 private:
  void prepare() override { std::fill(is_copied_.begin(), is_copied_.end(), 0); }

  void real_call_completed(const MPI_Status& status) override {
    status_ = status;
    for (int partition = 0; partition < std::ssize(is_copied_); ++partition) copy(partition);
  }

  void copy(int partition) {
    if (partition < 0 || partition >= std::ssize(is_copied_)) return;
    if (std::exchange(is_copied_[partition], 1) != 0) return;
    const Count size = data_.size() / std::ssize(is_copied_);
    gpu::copy_now(slice(data_, partition * size, (partition + 1) * size),
                  gpu::HostSide::packed_at(stage.host().offset + partition * size),
                  sends_ ? gpu::Direction::to_host : gpu::Direction::to_device);
  }

  Block data_;
  std::vector<char> is_copied_;  // Not bits, as threads mark different partitions at once.
  bool sends_;
};

int forward_small(Call<args::Psend> call, std::shared_ptr<Communicator> communicator, bool sends) {
  const Block data = layout_of(call.buf, call.partitions * call.per_partition, call.type);
  if (!gpu::must_stage(data, gpu::Path::host_only)) return call.forward();
  log_staged(call.name, data.size());
  const auto relay = std::make_shared<StagedPartitions>(call, std::move(communicator), data, sends);
  call.buf = pointer_to(relay->stage.host().offset);
  call.per_partition = data.size() / call.partitions;
  call.type = MPI_BYTE;
  return relay->run(call);
}

int init(const Call<args::Psend>& call, bool sends) {
  auto communicator = communicator_for(call);
  if (call.can_forward() && !decide(call, communicator->limits(), false).is_split) {
    return forward_small(call, std::move(communicator), sends);
  }
  require(weight(call) != kHuge, MPI_ERR_COUNT);
  validate_envelope(*communicator, call.peer, call.tag, false);
  return launch(std::make_shared<Partitioned>(call, std::move(communicator), sends));
}

// Throws Unsplittable if the request is the MPI's own.
std::shared_ptr<Partitions> partitioned_behind(MPI_Request handle) {
  auto operation = std::dynamic_pointer_cast<Partitions>(tracked(handle));
  require(operation != nullptr, MPI_ERR_REQUEST);
  return operation;
}

bool is_for_mpi(const auto& call) { return call.can_forward() && !tracked(call.handle); }

}  // namespace

int partitioned_send(Call<args::Psend> call) { return init(call, true); }
int partitioned_receive(Call<args::Psend> call) { return init(call, false); }

int ready(Call<args::Pready> call) {
  if (is_for_mpi(call)) return call.forward();
  return partitioned_behind(call.handle)->mark_ready(call.name, call.partition);
}

int ready_range(Call<args::PreadyRange> call) {
  if (is_for_mpi(call)) return call.forward();
  const auto operation = partitioned_behind(call.handle);
  for (int i = call.first; i <= call.last; ++i) pass_on(operation->mark_ready(call.name, i));
  return MPI_SUCCESS;
}

int ready_list(Call<args::PreadyList> call) {
  if (is_for_mpi(call)) return call.forward();
  const auto operation = partitioned_behind(call.handle);
  for (int i = 0; i < call.length; ++i) {
    pass_on(operation->mark_ready(call.name, call.partitions[i]));
  }
  return MPI_SUCCESS;
}

int arrived(Call<args::Parrived> call) {
  if (is_for_mpi(call)) return call.forward();
  *call.flag = 1;
  if (call.handle == MPI_REQUEST_NULL) return MPI_SUCCESS;
  return partitioned_behind(call.handle)->test_arrival(call.partition, call.flag);
}

}  // namespace sluice::p2p
