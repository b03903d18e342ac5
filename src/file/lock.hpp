// Keeps other ranks and threads from coming between the chunks of a call that must be one step: at
// the shared pointer, or in atomic mode. They lock an empty file, as the MPIs do to move the shared
// pointer. So a rank needs no answer from the others, which may be computing.
#pragma once

#include <filesystem>
#include <mutex>
#include <vector>

#include "base/key.hpp"
#include "base/lifetime.hpp"

namespace sluice::file {

class LockFile : Immovable {
 public:
  // The first lock creates it, beside `file`. All ranks pass the same key.
  LockFile(const std::filesystem::path& file, Key key);

  // Removes it, so every rank must be done by then.
  ~LockFile();

 private:
  friend class FileLock;

  // A lock belongs to its descriptor, so each thread needs its own.
  int borrow_descriptor();
  void give_back(int descriptor);

  const std::filesystem::path path_;
  std::mutex mutex_;
  std::vector<int> idle_descriptors_;
};

// Its holder must not wait for another rank.
class FileLock : Immovable {
 public:
  // Calls that go whole can overlap: the MPI keeps those apart itself.
  enum class Kind { whole, split };

  // Warns once if the lock cannot be had.
  FileLock(LockFile& lock_file, Kind kind);
  ~FileLock();

  [[nodiscard]] bool is_granted() const { return is_granted_; }

 private:
  LockFile& lock_file_;
  int descriptor_;
  bool is_granted_;
};

}  // namespace sluice::file
