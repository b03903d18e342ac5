// Open MPI's OMPIO advances the shared file pointer by an int. A call that moves 2 GiB, summed over
// the ranks if it is ordered, leaves the pointer wrong, and later calls overwrite data.
//
// Small calls must not pay for the cure. So a rank that brings enough holds a roll call, which the
// others answer from inside whatever MPI call they are in.
#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "file/lock.hpp"
#include "file/rank_tree.hpp"
#include "mpi/quirks.hpp"

namespace sluice::file {

inline bool may_lose_shared_pointer(Count bytes) {
  return bytes > INT_MAX && quirk::kAdvancesSharedByInt;
}

class PointerGuard : public std::enable_shared_from_this<PointerGuard>, Immovable {
 public:
  // Make it before the real open: a quicker rank may call the roll while this one is in there.
  PointerGuard(RankTree tree, const char* mpi_name);
  ~PointerGuard();

  // Joins another rank's roll call.
  static void hear(const Notice& notice, int sender);

  // Lasts as long as an independent call that goes whole.
  class WholeCall : Immovable {
   public:
    explicit WholeCall(PointerGuard& guard);
    ~WholeCall();

   private:
    PointerGuard& guard_;
    std::optional<FileLock> lock_;
  };

  // From its return on, every rank's independent calls take the file lock, so that one can be
  // split.
  LockFile& start_locking();

  // An ordered call stays whole, as the ranks with little may be in it already. But it puts its
  // data in the right place, so it is enough to set the pointer right before any rank goes on.
  int around_ordered_call(const char* call_name, MPI_File file, Count bytes, auto real_call) {
    const auto start = enter_ordered_call(file, bytes);
    const int result = real_call();
    if (leave_ordered_call()) mend(call_name, file, bytes, start);
    return result;
  }

 private:
  // A roll call is about starting to lock, or about the ordered call with that number.
  static constexpr Count kAboutLocking = 0;

  static Task answer(std::shared_ptr<PointerGuard> self, Count topic, std::optional<int> caller);

  void call_roll(Count topic, std::optional<int> caller = {});
  void await_roll(Count topic);
  void prepare_lock_file();

  // Where the pointer stands before the call, if this rank brings enough to have looked.
  std::optional<MPI_Offset> enter_ordered_call(MPI_File file, Count bytes);
  // Whether all ranks stop here.
  bool leave_ordered_call();
  void mend(const char* call_name, MPI_File file, Count bytes, std::optional<MPI_Offset> start);

  const RankTree tree_;
  std::set<Count> rolls_under_way_;

  const std::string mpi_name_;
  std::filesystem::path working_folder_;
  std::optional<LockFile> lock_file_;
  std::atomic<bool> is_locking_ = false;
  std::atomic<int> unlocked_calls_ = 0;

  Count ordered_calls_entered_ = 0;
  Count ordered_calls_left_ = 0;
  Count ordered_call_to_check_ = 0;
};

}  // namespace sluice::file
