// What ranks tell each other on a channel, apart from transfers.
#pragma once

#include <array>
#include <cstdint>

#include "base/key.hpp"
#include "settings/settings.hpp"

namespace sluice {

struct Notice {
  enum class Kind : std::int32_t {
    // To the first rank, which prints one for each `id`.
    warning,
    // To the first rank, which lets the first sender of each `id` print, and its answers.
    claim,
    grant,
    deny,
    // About the mirrors of a window.
    exposure,
    // Have the ranks on your side left `id` collective writes to a file? And the answer.
    ask_writes,
    left_writes,
    // Join the sum on topic `id`, about a file's shared pointer.
    roll_call,
  };

  Kind kind = Kind::warning;
  std::uint64_t id = 0;
  Key context = 0;  // Of the file.
};

// Only warnings and exposures travel with the text.
struct Letter {
  Notice notice;
  std::array<char, kSmallestSize - sizeof(Notice)> text;
};

}  // namespace sluice
