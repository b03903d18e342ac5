// Where one rank stands, as read from its record, in a form that can be sent to another host.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/record.hpp"
#include "log/site.hpp"
#include "log/tally.hpp"

namespace sluice::hang {

// A send, a receive or another part of a call that a rank has begun.
struct Operation {
  enum class Kind { other, send, receive, probe, collective, one_sided };

  static constexpr int kAny = SeriesRecord::kAny;
  static constexpr int kNoRoot = -2;

  Kind kind = Kind::other;
  std::string call;
  Key scope = 0;  // Zero if its ranks are not known.
  int peer = 0;   // In the scope. Of a collective, its root.
  int tag = 0;

  bool is_followed = false;  // Else it is small, and the rest is not known.
  Count bytes = 0;           // Of a receive, its room.
  Count weight = 0;
  Count ordinal = 0;
  Count age = 0;  // In milliseconds, since it began or a split call of the rank last moved.
  bool has_device_memory = false;
  bool needs_temporaries = false;

  void fields(auto& archive) {
    archive(kind, call, scope, peer, tag, is_followed, bytes, weight, ordinal, age,
            has_device_memory, needs_temporaries);
  }
};

// A rank's place in a communicator, window or file.
struct Membership {
  struct Collective {
    std::string call;
    int root = 0;
    Count weight = 0;

    void fields(auto& archive) { archive(call, root, weight); }
  };

  int rank = 0;
  int size = 0;
  int locked = -1;
  std::string name;
  Count collectives = 0;
  std::map<Count, Collective> latest;  // By ordinal.

  void fields(auto& archive) { archive(rank, size, locked, name, collectives, latest); }
};

struct RankState {
  Key job = 0;
  int rank = 0;   // Where there is no world, the process ID.
  int ranks = 0;  // Zero where there is no world.
  std::string host;
  int process_id = 0;
  int thread_id = 0;
  int ending = RankRecord::kRunning;
  std::string ending_name;

  std::string call;       // Empty outside MPI.
  std::string last_call;  // Outside MPI.
  bool is_polling = false;
  bool call_waits = false;  // Else it should have returned at once.
  std::vector<Site> callers;

  bool is_moving = false;    // Some thread got on while it was watched.
  Count still_for = 0;       // In milliseconds, at least.
  bool is_stopped = false;   // By a signal or a debugger.
  bool has_threads = false;  // More than one has made calls.

  std::vector<Operation> awaited;
  bool awaits_any = false;  // Then none of those is complete. Else some may be.
  int unknown_requests = 0;
  std::vector<Operation> posted;  // Others, which may be complete.
  std::vector<Operation> failed;  // One at most.

  bool follows_all = false;
  bool has_all_counts = false;
  bool has_all_requests = false;
  std::map<Key, Count> series;
  std::map<Key, Membership> scopes;

  Count limit = 0;
  Count largest_message = 0;
  Count largest_collective = 0;
  Tally tally;

  void fields(auto& archive) {
    archive(job, rank, ranks, host, process_id, thread_id, ending, ending_name, call, last_call,
            is_polling, call_waits, callers, is_moving, still_for, is_stopped, has_threads, awaited,
            awaits_any, unknown_requests, posted, failed, follows_all, has_all_counts,
            has_all_requests, series, scopes, limit, largest_message, largest_collective, tally);
  }
};

// The ranks of one job that could be seen.
using RankStates = std::map<int, RankState>;

}  // namespace sluice::hang
