#include "base/files.hpp"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "base/text.hpp"

namespace sluice {
namespace {

bool write_file(const std::string& path, std::string_view content, int flags = O_TRUNC) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC | flags, 0666);
  if (file < 0) return false;
  const bool is_written = write_all(file, content);
  return close(file) == 0 && is_written;
}

}  // namespace

std::optional<std::string> read_file(const std::string& path, Count most_bytes) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  std::string content;
  std::array<char, 4096> piece{};
  ssize_t length = 0;
  do {
    length = TEMP_FAILURE_RETRY(read(file, piece.data(), piece.size()));
    if (length > 0) content.append(piece.data(), length);
  } while (length > 0 && std::ssize(content) <= most_bytes);
  const int error = length > 0 ? EFBIG : errno;
  close(file);
  errno = error;
  return length == 0 ? std::optional(std::move(content)) : std::nullopt;
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor, bytes.data(), bytes.size()));
    if (written < 0) return false;
    bytes.remove_prefix(written);
  }
  return true;
}

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  DIR* const listing = opendir(folder.c_str());
  if (listing == nullptr) return names;
  while (const dirent* entry = readdir(listing)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
  }
  closedir(listing);
  return names;
}

bool create_file(const std::string& path) { return write_file(path, "", O_EXCL); }

bool replace_file(const std::string& path, std::string_view content) {
  struct stat old {};
  const bool exists = lstat(path.c_str(), &old) == 0 && !S_ISLNK(old.st_mode);
  if (exists && !S_ISREG(old.st_mode)) return write_file(path, content);
  const std::string draft = text(path, ".", getpid(), "~");
  unlink(draft.c_str());
  if (write_file(draft, content, O_EXCL)) {
    if (exists) chmod(draft.c_str(), old.st_mode);
    if (std::rename(draft.c_str(), path.c_str()) == 0) return true;
  }
  const int error = errno;
  unlink(draft.c_str());
  errno = error;
  // The file may be writable though its folder is not.
  return error == EACCES && write_file(path, content);
}

std::string absolute_path(const std::string& path) {
  std::array<char, PATH_MAX> folder{};
  if (path.starts_with('/') || getcwd(folder.data(), folder.size()) == nullptr) return path;
  return text(folder.data(), "/", path);
}

std::string real_path(const std::string& path) {
  std::array<char, PATH_MAX> resolved{};
  return realpath(path.c_str(), resolved.data()) != nullptr ? resolved.data() : path;
}

std::string file_holding(const void* address) {
  Dl_info place{};
  return dladdr(address, &place) != 0 ? real_path(place.dli_fname) : "";
}

}  // namespace sluice
