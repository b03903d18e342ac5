// Host memory that stands in for data which the MPI must not touch.
#pragma once

#include <exception>
#include <memory>
#include <vector>

#include "gpu/copy.hpp"
#include "gpu/policy.hpp"
#include "gpu/pool.hpp"

namespace sluice::gpu {

inline bool must_stage(const Block& data, Path path) { return stages(path) && is_on_device(data); }

// A default-made one stands in for nothing, and its members do nothing.
class Stage {
 public:
  Stage() = default;

  static Stage packed(const Block& data);

  // With the data's own layout, so that a call keeps its datatypes and counts, and the MPI takes
  // the same path as on the ranks that do not stage.
  static Stage shadow(const Block& data);

  // Replaces the block by a packed stand-in, if the MPI cannot take it, or its datatype.
  static Stage for_transfer(Block& data, Path path = Path::ordinary);

  explicit operator bool() const { return state_ != nullptr; }

  // From the data to its shadow.
  [[nodiscard]] Count distance() const { return state_ ? state_->distance : 0; }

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
    bool is_packed = true;
    Count distance = 0;
    std::exception_ptr error;
    Copies copies;  // Last, so that they end before the memory goes.
  };

  void start(const Block& data, Direction direction) const;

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
  // The same for a call that would take plain bytes as well. Data that is spread over the address
  // space, as from MPI_BOTTOM, leaves no room for a shadow, and is packed.
  void add(void*& buffer, Count& count, MPI_Datatype& type, bool is_read, Count bytes_written);
  void add(void*& buffer, Count& count, MPI_Datatype& type, Access access) {
    add(buffer, count, type, access == Access::read, access == Access::write ? kAsReceived : 0);
  }
  void add(Stage stage, bool is_read, Count bytes_written);

  [[nodiscard]] Count bytes() const;

  void start_fetch() const;
  void start_store(Count bytes_received = 0) const;
  void wait() const;

  void fetch() const {
    start_fetch();
    wait();
  }

 private:
  struct Entry {
    Stage stage;
    bool is_read;
    Count bytes_written;
  };

  Path path_;
  std::vector<Entry> entries_;
};

}  // namespace sluice::gpu
