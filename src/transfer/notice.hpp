// What ranks tell each other on a channel. A transfer is an offer, an answer, and then chunks on
// a tag of the receiver's choosing.
#pragma once

#include <array>
#include <cstdint>

#include "base/count.hpp"
#include "base/key.hpp"
#include "settings/settings.hpp"

namespace sluice {

struct Envelope {
  Key context = 0;  // The communicator, or one use of it.
  int source = 0;
  int tag = 0;

  bool operator==(const Envelope&) const = default;
};

struct Notice {
  enum class Kind : std::int32_t {
    // From the sender.
    offer,      // `bytes` are ready.
    matched,    // Some receive has taken the head.
    unmatched,  // None has yet; the answer to `ask`.
    withdraw,   // The head was cancelled.
    // From the receiver.
    accept,   // Send the first `bytes` on `stream_tag`.
    decline,  // Nobody will ever want them.
    keep,     // Probably nobody will: stop waiting, but keep a copy.
    ask,      // Has the head been matched?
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

  Kind kind = Kind::offer;
  std::int32_t error = 0;  // The class with which this end's call has failed.
  std::uint64_t id = 0;    // The sender's number for the transfer.
  Envelope envelope{};
  Count bytes = 0;
  std::int32_t stream_tag = 0;
  std::int32_t chunk = 0;  // The most that suits the memory at the ends heard so far.

  // A head is paired with its offer by its first eight bytes, the mark. Where two open offers
  // would share a mark, one head carries a made-up one, and the receiver puts the real word back.
  std::uint64_t mark = 0;
  std::uint64_t first_word = 0;
};

// Only warnings and exposures travel with the text.
struct Letter {
  Notice notice;
  std::array<char, kSmallestSize - sizeof(Notice)> text;
};

}  // namespace sluice
