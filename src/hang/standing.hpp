// Where one rank stands, in a form that another process can read and compare.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/count.hpp"
#include "base/key.hpp"
#include "log/site.hpp"
#include "log/tally.hpp"

namespace sluice::hang {

// A send, a receive or a collective call that a rank has begun.
struct Posting {
  enum class Kind { other, send, receive, collective };

  static constexpr int kAny = -1;

  Kind kind = Kind::other;  // Also where the communicator's ranks are not known.
  std::string call;
  std::string description;
  Key comm = 0;  // Alike on all its ranks.
  int peer = 0;  // In the world.
  int tag = 0;
  std::string members;  // Of a collective, in the world.
  Count bytes = 0;
  Count ordinal = 0;  // Among the rank's postings of its series, from 1. Zero if not counted.

  void fields(auto& archive) {
    archive(kind, call, description, comm, peer, tag, members, bytes, ordinal);
  }

  // Postings of one series are matched in order.
  [[nodiscard]] Key series() const {
    return mix(mix(mix(comm, static_cast<int>(kind)), peer), tag);
  }
};

struct Standing {
  Key job = 0;
  int rank = 0;
  int ranks = 0;
  std::string host;

  std::string call;         // Empty outside MPI.
  bool is_polling = false;  // It makes that call again and again, in vain.
  std::vector<Site> callers;

  std::vector<Posting> awaited;
  bool awaits_all = false;       // Then some of those may be complete.
  std::vector<Posting> posted;   // Others, which may be complete too.
  std::map<Key, Count> counted;  // By series, for the latest ones.

  Count limit = 0;      // The most bytes that reach the MPI in one call.
  Count succeeded = 0;  // The most that have done so with success.
  Tally tally;

  void fields(auto& archive) {
    archive(job, rank, ranks, host, call, is_polling, callers, awaited, awaits_all, posted, counted,
            limit, succeeded, tally);
  }
};

// The ranks of one job that have answered.
using Standings = std::map<int, Standing>;

}  // namespace sluice::hang
