#include "hang/census.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <set>
#include <thread>

#include "base/archive.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "log/job.hpp"

namespace sluice::hang {
namespace {

std::string writable_folder() {
  for (const char* folder : {static_cast<const char*>(std::getenv("HOME")), "."}) {
    if (folder != nullptr && access(folder, W_OK) == 0) return real_path(folder);
  }
  return "/tmp";
}

}  // namespace

Census::Census()
    : parent_(writable_folder()), folder_(text(parent_, "/.sluice-", hexadecimal(job_key()))) {}

bool Census::open() const { return mkdir(folder_.c_str(), 0700) == 0 || errno != EEXIST; }

bool Census::is_open() const {
  // Opening a folder makes an NFS client forget which names were not in it.
  ::close(::open(parent_.c_str(), O_RDONLY | O_CLOEXEC));
  return access(folder_.c_str(), F_OK) == 0;
}

// The file is empty until the answer is ready.
void Census::answer(const std::function<Standing()>& own_standing) const {
  const std::string path = text(folder_, "/", rank_in_world());
  const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) return;
  write_all(file, packed(own_standing()));
  ::close(file);
}

Standings Census::collect(std::chrono::milliseconds patience) const {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::seconds kTimeToAnswer(20);
  Standings standings;
  std::set<std::string> begun;
  auto last_news = Clock::now();
  while (std::ssize(standings) < ranks_in_world() &&
         Clock::now() < last_news + (begun.size() > standings.size() ? kTimeToAnswer : patience)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    for (const std::string& name : names_in(folder_)) {
      if (begun.insert(name).second) last_news = Clock::now();
      if (standings.contains(std::atoi(name.c_str()))) continue;
      if (auto standing = unpacked<Standing>(read_file(text(folder_, "/", name)).value_or(""))) {
        standings[standing->rank] = std::move(*standing);
      }
    }
  }
  return standings;
}

// Renamed first, or the ranks would answer again as their files go.
void Census::close() const {
  const std::string closed = folder_ + "~";
  std::rename(folder_.c_str(), closed.c_str());
  for (const std::string& name : names_in(closed)) unlink(text(closed, "/", name).c_str());
  rmdir(closed.c_str());
}

}  // namespace sluice::hang
