// Reads one rank's record from time to time. Two looks tell a stuck rank from a busy one.
#pragma once

#include <array>
#include <string>

#include "base/record.hpp"
#include "hang/rank_state.hpp"

namespace sluice::hang {

class Observer {
 public:
  // A look reads only this much of a record.
  static constexpr std::size_t kLookSize = offsetof(RankRecord, failure);

  void look(const RankRecord& record);

  // In milliseconds up to the last look: since any thread got on, and for the thread that has
  // waited longest in a call. The second is zero if none waits.
  [[nodiscard]] Count still_for() const;
  [[nodiscard]] Count waiting_for() const;

  // As of the last look. The rank counts as moving if it has got on within this many milliseconds.
  [[nodiscard]] RankState state(const RankRecord& record, Count window) const;

 private:
  struct Thread {
    std::uint64_t progress = 0;
    std::uint64_t polls = 0;
    Count since = 0;
    Count last_poll = 0;
    bool is_used = false;
    bool is_waiting = false;
  };

  [[nodiscard]] std::size_t longest_waiting() const;

  std::array<Thread, std::tuple_size_v<decltype(RankRecord::threads)>> threads_{};
  Count first_look_ = 0;
  Count last_look_ = 0;
  Count processor_time_ = 0;
};

// A text of the record, with nothing in it that could command a terminal.
std::string printable(const char* letters, std::size_t most);

template <std::size_t Size>
std::string printable(const std::array<char, Size>& field) {
  return printable(field.data(), Size);
}

}  // namespace sluice::hang
