// Host memory that stands in for data which the MPI must not touch.
#pragma once

#include <exception>
#include <memory>
#include <vector>

#include "datatype/view.hpp"
#include "gpu/copy.hpp"
#include "gpu/policy.hpp"
#include "gpu/pool.hpp"

namespace sluice::gpu {

inline bool must_stage(const Block& data, Path path) {
  return stages(path) && stages(path, device_place_of(data));
}

// Whether a copy with the data's own layout would be mostly gaps.
bool is_sparse(const Block& data);

// A default-made one stands in for nothing, and its members do nothing.
class Stage {
 public:
  Stage() = default;

  // If the data may be foreign, its copies are the MPI's: start them without the Lock.
  static Stage packed(const Block& data);

  // With the data's own layout, so that a call keeps its datatypes and counts, and the MPI takes
  // the same path as on the ranks that do not stage.
  static Stage shadow(const Block& data);

  // Replaces a block that is not foreign by a packed stand-in.
  static Stage replacing(Block& data);

  // The same, if the MPI cannot take the block, or its datatype.
  static Stage for_transfer(Block& data, Path path = Path::ordinary);

  explicit operator bool() const { return state_ != nullptr; }

  // From the data to its shadow.
  [[nodiscard]] Count distance() const { return state_ ? state_->host.offset : 0; }

  [[nodiscard]] Block host() const;

  void start_fetch() const;
  void start_store(Count bytes = kHuge) const;

  // For a task to poll, before it calls wait(), which is where errors surface.
  [[nodiscard]] bool is_settled() const;
  void wait() const;

  void fetch() const;
  void store(Count bytes = kHuge) const;

 private:
  struct State {
    State(Block its_data, Count size)
        : data(std::move(its_data)), memory(size, device_place_of(data)) {}

    Block data;
    HostMemory memory;
    HostSide host = HostSide::packed_at(memory.address());
    bool is_foreign = false;
    std::exception_ptr error;
    Copies copies;  // Last, so that they end before the memory goes.
  };

  enum class Timing { now, background };

  void copy(Count bytes, Direction direction, Timing timing) const;

  std::unique_ptr<State> state_;
};

// The stand-ins for the buffers of one call to the real MPI.
class Shadows {
 public:
  // For a buffer that is written as far as the call's status says.
  static constexpr Count kAsReceived = -1;

  explicit Shadows(Path path = Path::ordinary) : path_(path) {}

  // If the data must be staged, points the buffer to its shadow.
  void add(void*& buffer, const Block& data, bool is_read, Count bytes_written);
  // The same for a message, which becomes plain bytes if it is sparse.
  void add(void*& buffer, Count& count, MPI_Datatype& type, Access access);
  // And for a broadcast, whose items keep their number and size if they can.
  void add_items(void*& buffer, Count& count, MPI_Datatype& type, Access access);
  void add(Stage stage, bool is_read, Count bytes_written);

  [[nodiscard]] Count bytes() const;

  [[nodiscard]] bool must_stage(const Block& data) const { return gpu::must_stage(data, path_); }

  void start_fetch() const;
  void start_store() const;
  void wait() const;

  void fetch() const;
  void store(Count bytes_received = 0) const;

 private:
  struct Entry {
    Stage stage;
    bool is_read;
    Count bytes_written;
  };

  // Returns whether it has packed the data.
  bool add_or_pack(void*& buffer, const Block& data, Access access, Count bytes_written);

  Path path_;
  std::vector<Entry> entries_;
  std::unique_ptr<OwnedTypes> types_;
};

}  // namespace sluice::gpu
