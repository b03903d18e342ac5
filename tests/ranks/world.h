// What every multi-rank test needs: the options, communicators, seeded choices and sizes.
#pragma once

#include <mpi.h>

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <sstream>
#include <string>
#include <vector>

using Count = std::int64_t;

std::string environment(const char* name, const char* otherwise);

// From the environment: RANKS_LIMIT and so on.
struct Options {
  Count limit;  // The limit that sizes are chosen around, with or without Sluice.
  int rounds;   // The length of the property tests.
  std::uint64_t seed;
  std::string library;  // Such as "mpich-4.0", to steer round the bugs of a bare MPI.
  bool under_sluice;
  bool only_gpu_limit;  // Then a collective above the limit is staged, and still the MPI's own.

  [[nodiscard]] bool splits_all() const { return under_sluice && !only_gpu_limit; }
};
extern const Options options;

inline std::string current_case;  // The name of the TEST_CASE that is running.

// Names the case that comes next, for the report of a failure or a hang.
void announce(const std::string& text);

template <class... Parts>
void step(const Parts&... parts) {
  std::ostringstream text;
  ((text << parts << ' '), ...);
  announce(text.str());
}

// An assertion that any thread may make.
void expect_equal(const char* what, Count actual, Count expected);
void expect_status(const MPI_Status& status, int source, int tag, Count bytes);
Count bytes_in(const MPI_Status& status);
int error_class(int code);
void wait_for(MPI_Request& request);
void wait_for(std::vector<MPI_Request>& requests);

// Ranks that make the same draws from the same seed agree without communicating.
class Random {
 public:
  explicit Random(std::uint64_t seed = options.seed) : state_(seed) {}

  std::uint64_t next();
  int below(Count bound) { return static_cast<int>(next() % bound); }
  bool one_in(int chances) { return below(chances) == 0; }
  std::vector<int> permutation(int size);

  // An independent generator, which leaves this one as it is.
  [[nodiscard]] Random fork(std::uint64_t salt) const;

  template <class Range>
  auto pick(const Range& range) {
    return *(std::begin(range) + below(std::ssize(range)));
  }
  template <class T>
  T pick(std::initializer_list<T> list) {
    return pick<std::initializer_list<T>>(list);
  }

 private:
  std::uint64_t state_;
};

// Sluice copies standard-mode sends of up to 256 KiB; this size takes the other path.
inline constexpr Count kUnbuffered = 300'001;

std::vector<Count> edge_sizes();
Count large_size();

using Sizer = Count (*)(Random&);
Count tiny(Random& random);
Count above_limit(Random& random);
Count around_limit(Random& random);

// Owns a communicator, unless it is predefined.
class Comm {
 public:
  explicit Comm(MPI_Comm comm = MPI_COMM_WORLD, int group = 0);
  Comm(const char* topology, MPI_Comm comm) : Comm(comm) { kind = topology; }
  Comm(const Comm&) = delete;
  Comm& operator=(const Comm&) = delete;
  ~Comm();

  static Comm duplicate(MPI_Comm comm = MPI_COMM_WORLD);
  static Comm reversed();
  static Comm bridge();  // An intercommunicator between groups of unequal size.

  operator MPI_Comm() const { return handle; }
  [[nodiscard]] int next() const { return (rank + 1) % size; }
  [[nodiscard]] int previous() const { return (rank + size - 1) % size; }
  [[nodiscard]] int last() const { return size - 1; }
  [[nodiscard]] int peer_side() const { return inter ? 1 - side : side; }

  MPI_Comm handle;
  std::string kind;  // "group", "self", "bridge", or the name of a topology.
  int side;          // Which group of an intercommunicator this rank is in: 0 or 1.
  int rank = 0;
  int size = 0;
  int peers = 0;  // The size of the group that messages go to.
  bool inter = false;
};
