// Writes the program's calls into the rank's record.
//
// The fast path keeps only a call's envelope. A call of kFollowedSize or more leaves that path and
// is followed: its size and its place in its series are kept, and so is its request until that
// completes. Under the watchdog or SLUICE_EXPLAIN_CRASHES every call is followed.
#pragma once

#include <optional>
#include <span>

#include "base/link.hpp"
#include "call_table.hpp"
#include "diagnostics/integers.hpp"
#include "log/log.hpp"
#include "triage/decision.hpp"
#include "triage/small.hpp"

// Several threads may write to one record that nobody reads. Inlined code would be checked for
// races.
#ifdef __SANITIZE_THREAD__
#define SLUICE_WRITES_RECORD __attribute__((no_sanitize("thread")))
#else
#define SLUICE_WRITES_RECORD [[gnu::always_inline]]
#endif

namespace sluice::tracker {

// When a channel has opened, with the most bytes that its calls pass to the MPI.
void set_limit(Count limit);

// Once the MPI has started.
void note_world();

// False only if no other thread is in a call that waits for another rank.
bool other_thread_may_be_waiting();

template <class Args>
SLUICE_WRITES_RECORD inline void note_envelope(CallRecord& envelope, const Args& call,
                                               const void* return_address) {
  envelope.return_address = address_of(return_address);
  if constexpr (requires { call.comm; }) envelope.scope = bits_of(call.comm);
  if constexpr (requires { call.win; }) envelope.scope = bits_of(call.win);
  if constexpr (requires { call.file; }) envelope.scope = bits_of(call.file);
  if constexpr (requires { call.root; }) envelope.peer = call.root;
  if constexpr (requires { call.target; }) envelope.peer = call.target;
  if constexpr (requires { call.dest; }) envelope.peer = call.dest;
  if constexpr (requires { call.dest, call.tag; }) envelope.tag = call.tag;
  if constexpr (requires { call.sendtag; }) envelope.tag = call.sendtag;
  if constexpr (requires { call.source; }) envelope.source = call.source;
  if constexpr (requires { call.source, call.tag; }) envelope.source_tag = call.tag;
  if constexpr (requires { call.recvtag; }) envelope.source_tag = call.recvtag;
}

// Ranks bring different sizes to an irregular collective, so they could not agree on which of them
// count. And an MPI serves a file with calls of its own, which must be kept out of the record.
template <class Args>
inline constexpr bool kIsAlwaysFollowed = std::is_same_v<Args, args::Mrecv> || requires(Args call) {
  call.recvcounts;
}
|| requires(Args call) { call.sendcounts; }
|| requires(Args call) { call.file, call.buf; };

// The fast path, in three steps. Some calls have no instruction to spare for the first: until their
// thread has a place in the record, they write to one that nobody reads. Their sizes still take
// them off the fast path when all calls are followed.
template <int Number, class Args>
[[gnu::always_inline]] inline bool allows_fast_path() {
  constexpr bool kIsTight =
      std::is_same_v<Args, args::Recv> ||
      (!kCalls[Number].waits && kIsOneOf<Args, args::Send, args::Put, args::Get, args::Accumulate>);
  return kIsTight || (!kIsAlwaysFollowed<Args> && sluice_thread.current->takes_fast_path != 0);
}

// A call that waits for nobody counts as over at once, so that the MPI is reached by a jump.
template <int Number>
SLUICE_WRITES_RECORD inline ThreadRecord& enter(const auto& call, const void* return_address) {
  constexpr CallType kType = kCalls[Number];
  ThreadRecord& thread = *sluice_thread.current;
  if constexpr (kType.role == CallType::Role::one_sided) {
    thread.envelope.return_address = address_of(return_address);
  } else {
    note_envelope(thread.envelope, call, return_address);
  }
  thread.set_call(kType.polls ? Number : Number | ThreadRecord::kInside);
  if constexpr (kType.polls) {
    ++thread.polls;
  } else if constexpr (!kType.waits) {
    thread.leave_call();
  }
  return thread;
}

template <int Number>
[[gnu::always_inline]] inline int leave(ThreadRecord& thread, int result) {
  if constexpr (kCalls[Number].waits) thread.leave_call();
  return result;
}

// What the tracker reads of a call's arguments, whatever their type.
struct Arguments {
  enum class Scope { unchanged, copied, divided, freed, named, locked, unlocked };

  CallRecord envelope{};
  CallDetails details{};
  bool is_always_followed = false;
  bool is_regular = false;  // A collective whose weight all ranks know.
  std::span<MPI_Request> requests;
  const int* found = nullptr;  // Zero after a poll in vain.
  Scope scope = Scope::unchanged;
  const void* made = nullptr;  // The new handle of a scope, or its name.
};

// Spans one call of the program's that has left the fast path. The calls that are made inside it
// are the MPI's own or a callback's, and are not recorded.
class TrackedCall : Immovable {
 public:
  template <class Args>
  TrackedCall(int number, const Call<Args>& call, const void* return_address)
      : number_(number), call_(call), thread_(take_thread()) {
    if (thread_ == nullptr) return;
    note_envelope(arguments_.envelope, call, return_address);
    arguments_.is_always_followed = kIsAlwaysFollowed<Args>;
    read_sizes(call);
    if (is_tallying()) add_to_report(call, return_address);
    read_requests(call);
    read_scope(call);
    if (own_record->follows_all != 0 || gpu::may_matter()) read_buffers(call);
    begin();
  }

  ~TrackedCall() {
    if (thread_ != nullptr) end();
  }

  // Passes the call's result on.
  int returns(int result) { return result_ = result; }

 private:
  template <class Args>
  static void add_to_report(const Call<Args>& call, const void* return_address) {
    Count bytes = 0;
    if constexpr (requires { weight(call); }) bytes = decide(call, {}, false).bytes;
    tally_call(call.name, bytes != kHuge ? bytes : 0, IntegerReader::read(call), return_address);
  }

  template <class Args>
  void read_sizes(const Call<Args>& call) {
    CallDetails& details = arguments_.details;
    if constexpr (requires { call.room, call.message; }) {
      details.room = bytes_of(call.room, call.type);
    } else if constexpr (std::is_same_v<Args, args::Recv>) {
      details.room = weight(call);
    } else if constexpr (requires { weight(call); }) {
      details.bytes = details.weight = weight(call);
      if constexpr (std::is_same_v<Args, args::Sendrecv>) {
        details.bytes = details.weight = bytes_of(call.sendcount, call.sendtype);
        details.room = bytes_of(call.recvcount, call.recvtype);
      } else if constexpr (std::is_same_v<Args, args::SendrecvReplace>) {
        details.room = details.weight;
      } else if constexpr (requires { call.sendtype; }) {
        if (details.weight >= kFollowedSize && !is_among_neighbors()) {
          details.bytes /= std::max(Shape::of(call.comm).ranks(), 1);
        }
      }
      arguments_.is_regular =
          !kIsAlwaysFollowed<Args> && !std::is_same_v<Args, args::NeighborAllgather>;
      if constexpr (requires { call.op; }) {
        details.needs_temporaries = 1;
      } else if constexpr (requires { call.type; }) {
        details.needs_temporaries = BasicSizes::of(call.type) < 0 ? 1 : 0;
      }
    }
  }

  template <class Args>
  void read_requests(const Call<Args>& call) {
    if constexpr (requires { call.handles; }) {
      if (call.handles != nullptr && call.length > 0) {
        arguments_.requests = {call.handles, static_cast<std::size_t>(call.length)};
      }
    } else if constexpr (kIsOneOf<Args, args::Wait, args::Test, args::Start>) {
      if (call.handle != nullptr) arguments_.requests = {call.handle, 1};
    }
    if constexpr (requires { *call.flag; }) arguments_.found = call.flag;
    if constexpr (requires { call.completed; }) arguments_.found = call.completed;
  }

  template <class Args>
  void read_scope(const Call<Args>& call) {
    using Scope = Arguments::Scope;
    const auto frees = [this](const auto* handle) {
      if (handle != nullptr) arguments_.envelope.scope = bits_of(*handle);
      arguments_.scope = Scope::freed;
    };
    if constexpr (requires { call.comm, call.made; }) {
      constexpr bool kCopies = kIsOneOf<Args, args::CommDup, args::CommDupWithInfo, args::FileOpen,
                                        args::WinCreate, args::WinAllocate, args::WinCreateDynamic>;
      arguments_.scope = kCopies ? Scope::copied : Scope::divided;
      arguments_.made = call.made;
    } else if constexpr (kIsOneOf<Args, args::CommFree, args::WinFree>) {
      frees(call.handle);
    } else if constexpr (kIsOneOf<Args, args::FileClose>) {
      frees(call.closed);
    } else if constexpr (kIsOneOf<Args, args::CommSetName>) {
      arguments_.scope = Scope::named;
      arguments_.made = call.label;
    } else if constexpr (kIsOneOf<Args, args::WinLock>) {
      arguments_.scope = Scope::locked;
    } else if (kCalls[number_].name == "MPI_Win_unlock") {
      arguments_.scope = Scope::unlocked;
    }
  }

  template <class Args>
  void read_buffers(const Call<Args>& call) {
    const Count sent = arguments_.details.weight;
    const Count room = arguments_.details.room;
    if constexpr (requires { call.sendbuf, call.count; }) {
      note_buffers({"sendbuf", call.sendbuf, sent}, {"recvbuf", call.recvbuf, sent});
    } else if constexpr (std::is_same_v<Args, args::Sendrecv>) {
      note_buffers({"sendbuf", call.sendbuf, sent}, {"recvbuf", call.recvbuf, room});
    } else if constexpr (requires { call.sendbuf; }) {
      note_buffers({"sendbuf", call.sendbuf}, {"recvbuf", call.recvbuf});
    } else if constexpr (requires { call.buf, call.packed; }) {
      note_buffers({"buf", call.buf}, {"packed", call.packed});
    } else if constexpr (requires { call.buf, call.operand; }) {
      note_buffers({"buf", call.buf}, {"operand", call.operand});
    } else if constexpr (requires { call.buf, call.type; }) {
      note_buffers({"buf", call.buf, std::max(sent, room)}, {});
    } else {
      return;
    }
    if (std::max(sent, room) >= kFollowedSize && !gpu::stages(gpu::path_of(call)))
      look_for_device();
  }

  struct Buffer {
    const char* name = "";
    const void* address = nullptr;
    Count bytes = -1;
  };

  [[nodiscard]] bool is_among_neighbors() const {
    return kCalls[number_].name.find("eighbor") != std::string_view::npos;
  }

  // Null inside another call.
  static ThreadRecord* take_thread();

  void note_buffers(const Buffer& first, const Buffer& second);
  void look_for_device();
  void begin();
  void end();
  void await_requests();
  void settle_requests();
  void settle_call();
  void settle_scope();

  int number_;
  const CallInfo& call_;
  ThreadRecord* thread_;
  Arguments arguments_;
  int result_ = MPI_ERR_PENDING;  // That stays if an error handler throws.
  bool is_followed_ = false;
  std::vector<std::pair<RequestRecord*, const MPI_Request*>> awaited_;
};

}  // namespace sluice::tracker
