// A transfer between two ranks of a channel is a descriptor and then chunks. A few short transfers
// are pushed: their chunks follow at once. The others are held, and each of their chunks leaves
// only once the receiver has posted a receive for it and asked. tests/model/protocol.pml is a model
// of this, and docs/architecture.md gives the argument.
#pragma once

#include <cstdint>

#include "base/count.hpp"
#include "base/key.hpp"
#include "progress/scheduler.hpp"
#include "real.hpp"
#include "settings/limits.hpp"

namespace sluice {

// A transfer that has a slot is the only one from its sender with that slot, until the receiver
// gives the slot back. The slot is the tag of its chunks, and may be the length of its head.
inline constexpr int kSlots = 63;
inline constexpr int kNoSlot = -1;

// A transfer with no slot borrows one of the receiver's spare tags.
inline constexpr int kSpareTags = 32;

// The tags of a channel.
inline constexpr int kNoticeTag = 0;
inline constexpr int kControlTag = 1;
inline constexpr int kBridgeTag = 2;
inline constexpr int kLoopbackTag = 3;
inline constexpr int kStandInTag = 4;
inline constexpr int kFirstSlotTag = 5;
inline constexpr int kFirstSpareTag = kFirstSlotTag + kSlots;

// Transfers that have no head match by this, in order.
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

// What a split message sends on the program's communicator. Either kind names its transfer.
enum class Head : std::uint8_t {
  none,
  payload,  // The message's first bytes, as many as stand for the transfer's slot.
  marker,   // A Marker, padded to the shortest length of a head.
};

// The receiver reads this from the program's buffer, where another receive may have written since.
struct Marker {
  std::uint64_t serial = 0;
  std::uint64_t checksum = 0;

  static Marker of(std::uint64_t serial, int sender) {
    constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
    return {serial, kOdd * (kOdd * (serial + 1) + sender)};
  }

  [[nodiscard]] bool is_from(int sender) const { return checksum == of(serial, sender).checksum; }
};

struct Descriptor {
  std::uint64_t serial = 0;  // Counts the transfers from one rank to another.
  Envelope envelope{};
  Count bytes = 0;         // Of the chunks.
  std::int32_t chunk = 0;  // The length of each chunk but the first, which takes what is left over.
  std::int32_t error = 0;  // The class with which the sender's call has failed.
  std::int8_t slot = kNoSlot;
  Head head = Head::none;
  bool is_pushed = false;
  bool has_synchronous_head = false;  // Then the sender learns when the head is matched.
};

inline Count head_length_for(const Limits& limits, int slot) {
  return limits.shortest_head() + 2 * Count{slot + 1};
}

// kNoSlot for a marker.
inline int slot_of_head(const Limits& limits, Count length) {
  return static_cast<int>((length - limits.shortest_head()) / 2) - 1;
}

// How many of the message's bytes travel in its head.
inline Count payload_in_head(const Limits& limits, const Descriptor& descriptor) {
  return descriptor.head == Head::payload ? head_length_for(limits, descriptor.slot) : 0;
}

// The way to one other rank.
struct Wire {
  MPI_Comm comm;
  int own_rank;
  int peer;
  const Limits& limits;
  Lifetime lifetime;

  // Requests of one channel can be tested together.
  [[nodiscard]] const void* group() const { return &limits; }
};

}  // namespace sluice
