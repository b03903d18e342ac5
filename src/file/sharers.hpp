// What Sluice keeps of each open file, so that the ranks that share it can coordinate.
#pragma once

#include <atomic>
#include <memory>

#include "file/lock.hpp"
#include "file/pointer_guard.hpp"
#include "file/rank_tree.hpp"
#include "file/view.hpp"

namespace sluice::file {

class Sharers : Immovable {
 public:
  Sharers(const args::FileOpen& opened, RankTree its_tree);

  [[nodiscard]] bool has_offsets() const { return (mode_ & MPI_MODE_SEQUENTIAL) == 0; }
  [[nodiscard]] bool allows(bool writing) const {
    return (mode_ & (writing ? MPI_MODE_RDONLY : MPI_MODE_WRONLY)) == 0;
  }

  const RankTree tree;
  const FileIdentity identity;
  LockFile lock_file;

 private:
  int mode_;
};

// From the first time that a file with sharers is put in atomic mode.
inline std::atomic<bool> small_calls_lock = false;

// Null at the default limit, or on a communicator that Sluice does not know.
std::shared_ptr<Sharers> sharers_of(MPI_File file);

// What a file has on Open MPI at the default limit.
std::shared_ptr<PointerGuard> guard_of(MPI_File file);

// At the end, for those that the program left open.
void forget_files(Lifetime lifetime);

int open(Call<args::FileOpen> call);
int set_atomicity(Call<args::FileSetAtomicity> call);
int close(Call<args::FileClose> call);

}  // namespace sluice::file
