// What the two ends of a transfer share: a chunk in flight, and how many there may be.
#pragma once

#include <optional>

#include "datatype/view.hpp"
#include "gpu/stage.hpp"
#include "mpi/failure.hpp"
#include "progress/pending.hpp"
#include "transfer/control.hpp"
#include "transfer/unsent.hpp"

namespace sluice {

// Ends when the data is no longer needed.
Task send_chunks(const Wire& wire, const Descriptor& descriptor, Demand& demand, Block data,
                 Unsent* unsent);

// Asks for the chunks of a held transfer as it posts their receives. What does not fit is dropped.
// It throws only if chunks may be left with the MPI; a copy that fails at either end is noted in
// `failure`.
Task receive_chunks(const Wire& wire, ControlStream& control, const Descriptor& descriptor, int tag,
                    Block room, const Unsent* unsent, std::exception_ptr& failure);

// Fills the room from the copy, as far as both reach.
Task store_front_of(const Scratch& copy, Block room, const Unsent* unsent);

struct Chunk : Immovable {
  Chunk(const Wire& wire, Block its_data) : data(std::move(its_data)), request(wire.group()) {}

  // Replaces the data by a copy in host memory, if the MPI cannot take it as it is.
  void stage_if_needed(const Wire& wire) {
    stage = gpu::Stage::for_transfer(data, gpu::path_for(data.size(), wire.limits));
  }

  void post(auto function, const Wire& wire, int tag) {
    view.emplace(data);
    check(
        request.start(function, view->buffer, view->count, view->type, wire.peer, tag, wire.comm));
  }

  Block data;
  gpu::Stage stage;
  std::optional<View> view;
  Pending request;
};

// Walks through the chunks of a transfer, and bounds those in flight.
class ChunkWindow : Immovable {
 public:
  ChunkWindow(const Descriptor& descriptor, bool is_copied)
      : bytes_(descriptor.bytes), chunk_(descriptor.chunk) {
    // Chunks that the MPI or Sluice copies take memory. The others go far ahead, as a whole message
    // would: most MPIs then deliver them without the sender.
    constexpr Count kCopiedBytes = 16 * kMiB;
    depth_ = is_copied ? std::clamp<Count>(kCopiedBytes / chunk_, 2, 64) : 256;
    if (slides()) ++sliding_windows_;
  }

  ~ChunkWindow() {
    if (slides()) --sliding_windows_;
  }

  [[nodiscard]] Count position() const { return next_; }
  [[nodiscard]] bool is_through() const { return next_ == bytes_; }

  // All the chunks of a short transfer can be next; of a long one, only the oldest.
  [[nodiscard]] bool is_short() const { return bytes_ <= 8 * chunk_; }

  [[nodiscard]] bool has_room(std::size_t in_flight) const {
    return !is_through() &&
           (in_flight == 0 || (static_cast<Count>(in_flight) < depth() && !requests_are_scarce() &&
                               !gpu::pool_is_overdrawn()));
  }

  // The first is the short one, so that the odd length of a head misaligns no other.
  Chunks::Range next() {
    const Count first = next_;
    next_ += first == 0 ? (bytes_ - 1) % chunk_ + 1 : chunk_;
    return {first, next_};
  }

 private:
  // Transfers of several windows share one, since the MPI searches its queues for every chunk.
  [[nodiscard]] Count depth() const {
    return slides() ? std::max<Count>(depth_ / sliding_windows_, 2) : depth_;
  }

  // Then the transfer makes do with one: MPICH has only 262,144.
  [[nodiscard]] bool requests_are_scarce() const {
    return Pending::in_flight() > (is_short() ? 128 : 4) * std::size_t{1024};
  }

  [[nodiscard]] bool slides() const { return bytes_ > depth_ * chunk_; }

  static inline int sliding_windows_ = 0;
  Count bytes_;
  Count chunk_;
  Count depth_;
  Count next_ = 0;
};

}  // namespace sluice
