// What ranks tell each other on a channel, apart from transfers.
#pragma once

#include <array>
#include <cstdint>

#include "base/key.hpp"
#include "settings/settings.hpp"

namespace sluice {

struct Notice {
  enum class Kind : std::int32_t {
    // About the mirrors of a window.
    exposure,
    // Have the ranks on your side left `id` collective writes to a file? And the answer.
    ask_writes,
    left_writes,
    // Join the sum on topic `id`, about a file's shared pointer.
    roll_call,
  };

  Kind kind = Kind::exposure;
  std::uint64_t id = 0;
  Key context = 0;  // Of the file.
};

// Only exposures travel with the text.
struct Letter {
  Notice notice;
  std::array<char, kSmallestSize - sizeof(Notice)> text;
};

}  // namespace sluice
