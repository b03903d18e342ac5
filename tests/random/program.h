// One episode of a random program. Every rank draws the same one, and plays its own steps.
//
// The steps of all ranks and threads stand in one list. A step waits only for what stands before
// it, or for the other half of a meeting beside it. So no episode can deadlock, even on an MPI that
// buffers nothing.
#pragma once

#include <cstdint>
#include <random>
#include <set>
#include <string>
#include <vector>

constexpr int kAny = -1;  // A wildcard, for a source or a tag.
constexpr int kNone = -1;

enum Communicator { kWorld, kDuplicate, kReversed, kOvertaking, kCommunicators };
enum Mode { kStandard, kSynchronous, kBuffered, kReady };
enum Form { kBlocking, kNonblocking, kPersistent };
enum Probe { kNoProbe, kProbe, kIprobe, kMprobe, kImprobe };
enum Completion {
  kWait,
  kTest,
  kGetStatus,
  kWaitall,
  kTestall,
  kWaitsome,
  kTestsome,
  kWaitany,
  kTestany,
  kFree
};

// Where `bytes` bytes lie: together if `block` is 0, and otherwise in blocks with gaps between.
struct Shape {
  int bytes = 0;
  int leaf = 1;  // The size of the basic type.
  int block = 0;
  int gap = 0;

  auto operator<=>(const Shape&) const = default;
};

struct Actor {
  int rank = 0;
  int thread = 0;

  bool operator==(const Actor&) const = default;
};

// A send or a receive. Ranks are those of MPI_COMM_WORLD.
struct Operation {
  bool is_send = false;
  int stream = 0;
  Actor actor;
  int peer = 0;
  int tag = 0;
  Shape shape;
  Form form = kNonblocking;
  Mode mode = kStandard;
  Probe probe = kNoProbe;
  int cancels = 0;      // It is cancelled up to this often, and started anew after each success.
  int partner = kNone;  // What it must match, where MPI's rules leave no choice.
  bool may_truncate = false;
};

// Messages to one rank, and their receives. No receive can match a message of another stream.
struct Stream {
  Communicator communicator = kWorld;
  bool is_pool = false;    // Any of its receives may match any of its messages.
  bool is_ordered = true;  // Not so if threads share it, or its messages may overtake.
  bool is_ring = false;    // It is one of as many streams as there are ranks, for a Sendrecv.
  std::vector<int> sends;  // With none, the receives are cancelled in the end.
  std::vector<int> receives;
};

struct Step {
  enum Kind { kStart, kClaim, kComplete, kSendrecv, kSendrecvReplace, kBarrier, kSleep };

  Kind kind = kStart;
  Actor actor;
  std::vector<int> operations;
  Completion completion = kWait;
  std::vector<int> bystanders = {};  // Also given to Waitany and the like, but not waited for.
  int microseconds = 0;
};

struct Episode {
  std::uint64_t key = 0;  // The messages' contents follow from it.
  std::vector<Operation> operations;
  std::vector<Stream> streams;
  std::vector<Step> steps;
};

struct Rules {
  int ranks = 2;
  int threads = 1;
  int limit = 4096;
  std::set<std::string> without;

  [[nodiscard]] bool allow(const std::string& feature) const { return !without.contains(feature); }
};

// The standard library's distributions differ between its versions; these do not.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  int below(std::size_t end) { return static_cast<int>(engine_() % end); }
  int between(int least, int most) { return least + below(most - least + 1); }
  bool percent(int chance) { return below(100) < chance; }

  template <class T>
  T among(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

 private:
  std::mt19937_64 engine_;
};

// Draws the streams, and the form that each operation would like to have.
void draw_streams(Episode& episode, const Rules& rules, Dice& dice);

// Draws the steps. An operation that could not safely block at its place becomes nonblocking.
void draw_steps(Episode& episode, const Rules& rules, Dice& dice);

std::string describe(const Episode& episode, int operation);
std::string describe(const Episode& episode, const Step& step);
