// Reads a recorded call by its C signature, which saves generating code for each one.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/count.hpp"
#include "base/record.hpp"
#include "real.hpp"

namespace sluice {

// It never calls the MPI.
class RecordedCall {
 public:
  explicit RecordedCall(const CallRecord& record);

  // "MPI_Send"
  [[nodiscard]] std::string_view name() const;

  // The argument of this name, if the call has one.
  template <class Value>
  [[nodiscard]] std::optional<Value> get(std::string_view name) const {
    const std::optional<Count> value = value_of(name);
    if (!value) return std::nullopt;
    if constexpr (std::is_pointer_v<Value>) {
      return static_cast<Value>(pointer_to(*value));
    } else {
      return static_cast<Value>(*value);
    }
  }

  [[nodiscard]] bool has(std::string_view name) const { return value_of(name).has_value(); }
  [[nodiscard]] bool has_buffers() const;

  struct Buffer {
    std::string_view name;
    Count address;
    Count bytes;  // Of one piece. Negative if it is not known.
  };

  [[nodiscard]] std::vector<Buffer> buffers() const;

  // "MPI_Send(buf=0x5000, count=4, type=<8 bytes>, dest=1, tag=7, comm=MPI_COMM_WORLD)"
  [[nodiscard]] std::string spelt() const { return spelt(~0U); }

  // The same with no more than the front notes for a crash.
  [[nodiscard]] std::string spelt_buffers() const;

 private:
  [[nodiscard]] std::optional<Count> value_of(std::string_view name) const;
  [[nodiscard]] std::string spelt(unsigned chosen) const;

  CallRecord record_;
};

}  // namespace sluice
