// Reads a recorded call by its C signature, which saves generating code for each one.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/count.hpp"
#include "base/record.hpp"
#include "log/backtrace.hpp"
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
  [[nodiscard]] bool is_receive() const { return has("source") && !has("dest"); }

  struct Buffer {
    std::string_view name;
    Count address;
    Count bytes;  // Of one piece. Negative if it is not known.
  };

  [[nodiscard]] std::vector<Buffer> buffers() const;

  // Of the first buffer whose size is known, which is the one that is sent. Else negative.
  [[nodiscard]] Count bytes() const;

  // "MPI_Send(buf=0x5000, count=4, type=<8 bytes>, dest=1, tag=7, comm=MPI_COMM_WORLD)"
  [[nodiscard]] std::string spelt() const { return spelt(~0U); }

  // The same with no more than the front notes.
  [[nodiscard]] std::string spelt_as_noted() const;

 private:
  [[nodiscard]] std::optional<Count> value_of(std::string_view name) const;
  [[nodiscard]] std::string spelt(unsigned chosen) const;

  CallRecord record_;
};

inline constexpr const char* kUnnamedCall = "an MPI call";

// The name of the program's call, or empty if the thread is in none.
std::string call_on(const Stack& stack, const ThreadNotes& notes);

// Its arguments, if the front has noted them.
std::optional<RecordedCall> noted_call(const ThreadNotes& notes, std::string_view name);

// Whether a call only asks if something has happened.
bool is_poll(std::string_view name);

// Whether it goes on waiting when some of its sends and receives are complete.
bool awaits_all(std::string_view name);

}  // namespace sluice
