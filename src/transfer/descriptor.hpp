// A transfer between two ranks of a channel is a descriptor and then chunks. The sender posts both
// and waits for no answer. The receiver reads the descriptor when it is ready for the data.
#pragma once

#include <cstdint>

#include "base/count.hpp"
#include "base/key.hpp"
#include "real.hpp"
#include "settings/limits.hpp"

namespace sluice {

// The tags of a channel. Those above are for chunks.
inline constexpr int kNoticeTag = 0;
inline constexpr int kDescriptorTag = 1;
inline constexpr int kBridgeTag = 2;
inline constexpr int kLoopbackTag = 3;
inline constexpr int kFirstChunkTag = 4;

// What the receiver asks for. Transfers with one envelope keep their order.
struct Envelope {
  Key context = 0;  // The communicator, or one use of it.
  int source = 0;
  int tag = 0;

  bool operator==(const Envelope&) const = default;

  struct Hash {
    std::size_t operator()(const Envelope& envelope) const noexcept {
      constexpr Key kOdd = 0x9e3779b97f4a7c15;
      return envelope.context + kOdd * envelope.source + envelope.tag;
    }
  };
};

struct Descriptor {
  Envelope envelope{};
  std::int32_t head = 0;   // The length of the head that went before, if the data is a tail.
  std::int32_t error = 0;  // The class with which the sender's call has failed.
  Count bytes = 0;
  Count chunk = 0;  // The length of each chunk but the first, which takes what is left over.
  std::uint64_t serial = 0;  // Counts the transfers between the two ranks, and gives the tag.
};

// The way to one other rank.
struct Wire {
  MPI_Comm comm;
  int peer;
  const Limits& limits;
  std::uint64_t chunk_tags;

  // Requests of one channel can be tested together.
  [[nodiscard]] const void* group() const { return &limits; }

  [[nodiscard]] int tag_of(std::uint64_t serial) const {
    return kFirstChunkTag + static_cast<int>(serial % chunk_tags);
  }

  // Which of the transfers, oldest first, has the tag that this later one would get. Only the
  // oldest can, so this takes no time until the tags have gone round.
  template <class Transfers>
  auto* holder_of_tag(const Transfers& transfers, std::uint64_t serial) const {
    auto* old = transfers.front();
    for (; old != nullptr && old->serial() + chunk_tags <= serial; old = transfers.after(*old)) {
      if (tag_of(old->serial()) == tag_of(serial)) return old;
    }
    return decltype(old){};
  }
};

}  // namespace sluice
