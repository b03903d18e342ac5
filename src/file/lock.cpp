#include "file/lock.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/text.hpp"
#include "log/say.hpp"

namespace sluice::file {
namespace {

bool set_lock(int descriptor, short type) {
  struct flock whole_file {};
  whole_file.l_type = type;
  while (fcntl(descriptor, F_OFD_SETLKW, &whole_file) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

}  // namespace

LockFile::LockFile(const std::filesystem::path& file, Key key)
    : path_(file.parent_path() / text(".sluice-", hexadecimal(key), ".lock")) {}

LockFile::~LockFile() {
  for (const int descriptor : idle_descriptors_) ::close(descriptor);
  if (!idle_descriptors_.empty()) unlink(path_.c_str());
}

int LockFile::borrow_descriptor() {
  const std::lock_guard guard(mutex_);
  if (idle_descriptors_.empty()) {
    return ::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  }
  const int descriptor = idle_descriptors_.back();
  idle_descriptors_.pop_back();
  return descriptor;
}

void LockFile::give_back(int descriptor) {
  const std::lock_guard guard(mutex_);
  idle_descriptors_.push_back(descriptor);
}

FileLock::FileLock(LockFile& lock_file, Kind kind)
    : lock_file_(lock_file),
      descriptor_(lock_file.borrow_descriptor()),
      is_granted_(descriptor_ >= 0 &&
                  set_lock(descriptor_, kind == Kind::split ? F_WRLCK : F_RDLCK)) {
  if (is_granted_) return;
  warn_once("file lock",
            text("cannot lock a file beside one that MPI has open (", std::strerror(errno),
                 "), so atomic and shared-pointer calls are not split."));
}

FileLock::~FileLock() {
  if (is_granted_) set_lock(descriptor_, F_UNLCK);
  if (descriptor_ >= 0) lock_file_.give_back(descriptor_);
}

}  // namespace sluice::file
