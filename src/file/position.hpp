// A file's pointers: reading, setting and borrowing them, round the faults of the MPIs.
#pragma once

#include <mutex>
#include <optional>

#include "base/lifetime.hpp"
#include "file/rank_tree.hpp"
#include "real.hpp"

namespace sluice::file {

// Null if the MPI keeps none, has lost it below zero, or refuses to tell, as ROMIO does of a
// sequential file.
std::optional<MPI_Offset> shared_position(MPI_File file);

// Open MPI's sharedfp/individual keeps none. It logs each rank's writes and merges them by their
// times, so nothing can keep chunks together.
bool lacks_shared_pointer(MPI_File file);

// Collective.
void set_shared_position(const char* call_name, MPI_File file, const RankTree& tree,
                         MPI_Offset position);

// Puts the rank's own pointer at an offset, and back when it ends. One thread at a time.
class BorrowedPointer : Immovable {
 public:
  BorrowedPointer(MPI_File file, MPI_Offset offset);
  ~BorrowedPointer();

 private:
  std::lock_guard<std::recursive_mutex> guard_;
  MPI_File file_;
  MPI_Offset usual_position_ = 0;
};

}  // namespace sluice::file
