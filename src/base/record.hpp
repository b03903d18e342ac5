// The record: what a rank is doing, in memory that another process can read.
//
// The rank only writes it. A reader takes it for untrusted input: the program may have scribbled on
// it, and a store may be half done. So it holds no pointer to follow, and no bool or enum.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <ctime>
#include <string_view>

#include "base/count.hpp"
#include "base/key.hpp"

namespace sluice {

// Every MPI argument travels in one general register or stack slot, whatever its type.
using Word = std::uintptr_t;

// A call of this many bytes or more is followed to its end, and only such a call's size is blamed.
inline constexpr Count kFollowedSize = 64 * kKiB;

// The record's clock, which all processes of a host share.
inline Count milliseconds_now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
}

// Cuts the text short if the field has no room for it.
template <std::size_t Size>
void set_text(std::array<char, Size>& field, std::string_view letters) {
  field[letters.copy(field.data(), Size - 1)] = '\0';
}

// A row of the table of calls.
struct CallType {
  enum class Role {
    other,
    send,
    receive,
    exchange,
    probe,
    collective,
    one_sided,
    window_sync,
    wait_all,
    wait_any,
    start
  };

  std::string_view name;
  Role role;
  bool waits;  // It may wait for another rank.
  bool polls;  // It only asks whether something has happened.
  bool has_root;
  bool has_engine;
  bool has_fast_path;
};

// What is kept of every call. Ranks and tags are as the program gave them.
struct CallRecord {
  Word return_address;
  std::uint32_t scope;  // The low bits of the handle of its communicator, window or file.
  std::int32_t peer;    // The destination, the target or the root.
  std::int32_t tag;
  std::int32_t source;
  std::int32_t source_tag;
};

// What is kept as well of a call that is followed.
struct CallDetails {
  Count start;
  Count bytes;   // What it sends; of a collective, one piece.
  Count weight;  // The most that the MPI may put in one message.
  Count room;    // Of its receive.

  // Its place in its series, from 1. Zero if it was not counted.
  Count ordinal;
  Count receive_ordinal;

  std::int32_t unknown_requests;  // Those that it waits for, and that are not followed.
  std::uint8_t has_device_memory;
  std::uint8_t needs_temporaries;
};

struct alignas(128) ThreadRecord {
  // The parts of `state`, which is laid out so that entering and leaving a call take one
  // instruction each. The upper half counts the calls that have returned.
  static constexpr std::uint32_t kNumber = 0xffff;  // The call's row in the table, from 1.
  static constexpr std::uint32_t kHasDetails = 1 << 16;
  static constexpr std::uint32_t kInside = 0xff << 24;
  static constexpr std::uint32_t kCarry = 1 << 24;

  struct Buffer {
    std::array<char, 8> name;  // Empty for none.
    Count address;
    Count bytes;  // Negative if that is not known.
  };

  // Several threads may write to one record that nobody reads.
  __attribute__((no_sanitize("thread"))) void set_call(std::uint32_t lower_half) {
    __builtin_memcpy(&state, &lower_half, sizeof lower_half);
  }

  // The carry clears kInside, and counts the call.
  __attribute__((no_sanitize("thread"))) void leave_call() { state += kCarry; }

  [[nodiscard]] std::uint32_t number() const { return state & kNumber; }
  [[nodiscard]] bool is_inside() const { return (state & kInside) == kInside; }
  [[nodiscard]] std::uint32_t calls() const { return state >> 32; }

  std::uint64_t state;
  std::uint64_t polls;  // These are not among the calls, unless they are seen to succeed.
  CallRecord envelope;
  std::uint8_t takes_fast_path;
  std::int32_t thread_id;  // Zero while no thread has this record.
  CallDetails details;

  // Of the last call that had buffers, if a fault would be explained.
  std::uint32_t buffers_call;
  std::array<Buffer, 2> buffers;
};

// A communicator, or a window or file that was made on one. The reader learns its members by
// comparing the records of the ranks.
struct ScopeRecord {
  struct Collective {
    std::uint32_t number;
    std::int32_t root;
    Count weight;
  };

  Key key;  // Alike on all its ranks. Zero for a free entry.
  std::uint32_t handle;
  std::int32_t rank;
  std::int32_t size;
  std::int32_t locked;  // The rank whose window this one has locked, from 1.
  Count children;
  Count collectives;                 // Those that were counted.
  std::array<Collective, 4> latest;  // By their ordinals, modulo 4.
  Count unflushed;                   // The largest one-sided transfer that may not be complete.
  std::array<char, 32> name;
};

// A request that is followed, or a call that has failed.
struct RequestRecord {
  Word handle;
  std::uint32_t number;  // Zero for a free entry.
  std::uint8_t is_active;
  std::uint8_t is_persistent;
  std::int32_t awaited_by;  // A thread's ID, and its count of calls at the time.
  std::uint32_t awaited_at;
  CallRecord envelope;
  CallDetails details;
};

// The sends or the receives of one communicator, peer and tag, which MPI matches in order.
struct SeriesRecord {
  static constexpr int kAny = -1;

  static constexpr Key key_of(Key scope, bool sends, int peer, int tag) {
    return mix(mix(mix(scope, sends ? 1 : 0), peer), tag);
  }

  Key key;
  Count length;
};

struct RankRecord {
  enum Ending : std::int32_t { kRunning, kGone, kExited, kFailed, kTerminated };

  static constexpr Key kWorld = mix_text(0, "world");

  std::int32_t process_id;
  std::int32_t ending;
  Key job;
  std::int32_t rank;   // In the world, from 1. Zero where there is none.
  std::int32_t ranks;  // Zero until they have met.
  std::int32_t any_source;
  std::int32_t any_tag;
  std::array<char, 64> batch_job;

  std::uint8_t follows_all;  // Small calls too.
  std::uint8_t has_lost_count;
  std::uint8_t is_watched;  // By the `sluice` command, which gives the last word.

  Count limit;               // The most bytes that reach the MPI in one call.
  Count largest_message;     // That has been sent with success.
  Count largest_collective;  // The same by weight, which says little of the MPI's own messages.
  Count bytes_moved;         // By split calls.
  Count last_movement;
  Count last_explanation;

  std::array<ThreadRecord, 16> threads;
  RequestRecord failure;  // The last large call in which the MPI itself failed.
  std::array<ScopeRecord, 96> scopes;
  std::array<RequestRecord, 128> requests;
  std::array<SeriesRecord, 512> series;

  // A line for each loaded file: its base and its end in hexadecimal, and its path.
  std::array<char, 20 * kKiB> files;

  // From the module that explains crashes: what ended the rank, and its callers as an archive.
  std::array<char, 32> ending_name;
  std::array<char, 2 * kKiB> callers;
};

// This process's. It is private until the first MPI call shares it.
inline RankRecord private_record;
inline RankRecord* own_record = &private_record;

// A thread's two pointers, which the front keeps in static TLS.
struct ThreadRecords {
  ThreadRecord* current;  // Where the fast path writes. Never null.
  ThreadRecord* own;      // In the rank's record, once the thread has a place there.
};

}  // namespace sluice
