// The largest message that has succeeded on this rank, and larger ones that have not yet.
//
// The fast path's bound is the lower of the limit and a mark just above the largest call so far. So
// only a call that sets a record comes here, about a hundred times in a job at most.
#pragma once

#include <chrono>
#include <vector>

#include "base/record.hpp"
#include "triage/decision.hpp"
#include "triage/small.hpp"

namespace sluice::high_water {

// Below this, no size is kept.
inline constexpr Count kFirstMark = 4 * kKiB;

// When a channel has opened, with the most bytes that its calls pass to the MPI.
void set_limit(Count limit);
Count limit();

// In bytes that reached the MPI in one call.
Count largest_success();

struct Message {
  CallRecord call;  // As the front has noted it.
  Count bytes;
  bool is_room;  // Of a receive, whose message may be shorter.
  std::chrono::steady_clock::time_point start;
  bool is_awaited;  // By a call that has not returned, or by the last Test.
};

// Those that set a record, and are not known to have ended.
std::vector<Message> unfinished();

struct Unfinished;

// Follows one call of the program's.
class Attempt : Immovable {
 public:
  template <class Args>
  Attempt(Call<Args>& call, const void* return_address) : call_(call) {
    if constexpr (requires { weight(call); }) {
      if (const Count heft = weight(call); is_of_note(kTrackOf<Args>, heft)) {
        constexpr bool kIsRoom = kIsOneOf<Args, args::Recv>;
        const Count bytes = kIsRoom ? heft : decide(call, {}, false).bytes;
        if (!kIsRoom) note_size(bytes, return_address);
        if (raise_mark(kTrackOf<Args>, heft) && (kIsRoom || kTrackOf<Args> == Track::sent)) {
          begin(
              bytes, kIsRoom, requires { call.win; });
        }
      }
    } else if constexpr (requires { call.handles; }) {
      if (call.handles != nullptr && call.length > 0) await(call.handles, call.length);
    } else if constexpr (requires {
                           requires std::is_same_v<decltype(call.handle), MPI_Request*>;
                         }) {
      if (call.handle != nullptr) await(call.handle, 1);
    } else if constexpr (requires { call.win; }) {
      ends_epoch_ = true;
    }
  }

  // Passes the call's result on.
  int end(int result) {
    if (own_ != nullptr || !awaited_.empty() || ends_epoch_) settle(result);
    return result;
  }

 private:
  static bool is_of_note(Track track, Count weight);
  static bool raise_mark(Track track, Count weight);
  void note_size(Count bytes, const void* return_address) const;
  void begin(Count bytes, bool is_room, bool is_one_sided);
  void await(MPI_Request* handles, int length);
  void settle(int result);

  CallInfo& call_;
  Unfinished* own_ = nullptr;
  MPI_Status status_{};
  std::vector<std::pair<MPI_Request, MPI_Request*>> awaited_;  // Each as it was, and its place.
  bool ends_epoch_ = false;
};

}  // namespace sluice::high_water
