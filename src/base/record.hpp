// A call's arguments as the front sees them, for the diagnostics of a back end.
#pragma once

#include <array>
#include <cstdint>

namespace sluice {

// Every MPI argument travels in one general register or stack slot, whatever its type.
using Word = std::uintptr_t;

// What the table of calls says of one.
struct Signature {
  const char* name;
  const char* parameters;  // As in C.
  unsigned noted;          // A bit for each argument that the front notes.
  bool has_buffers;
  bool has_engine;
};

struct CallRecord {
  int number;  // The call's place in the table, from 1. Zero for no call.
  std::array<Word, 13> words;
};

// What a thread leaves for its own signal handler.
struct ThreadNotes {
  CallRecord last_with_buffers;     // Only the words that describe them, and the peer.
  CallRecord last_without_buffers;  // Of those that poll, or name a communicator.
  const char* call_in_engine;
};

enum class Exit { of_process, of_job };

struct Wishes {
  bool is_left_alone;
  bool hooks_python;
  bool is_watched;
};

}  // namespace sluice
