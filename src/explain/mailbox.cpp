#include "explain/mailbox.hpp"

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

namespace sluice::explain_module {
namespace {

std::string writable_folder() {
  for (const char* folder : {static_cast<const char*>(std::getenv("HOME")), "."}) {
    if (folder != nullptr && access(folder, W_OK) == 0) return real_path(folder);
  }
  return "/tmp";
}

}  // namespace

Mailbox::Mailbox()
    : parent_(writable_folder()), folder_(text(parent_, "/.sluice-", hexadecimal(job_key()))) {}

bool Mailbox::open() const { return mkdir(folder_.c_str(), 0700) == 0 || errno != EEXIST; }

bool Mailbox::is_open() const {
  // Opening a folder makes an NFS client forget which names were not in it.
  ::close(::open(parent_.c_str(), O_RDONLY | O_CLOEXEC));
  return access(folder_.c_str(), F_OK) == 0;
}

// The file is empty until the answer is ready.
void Mailbox::answer(const std::function<hang::RankState()>& own_state) const {
  const std::string path = text(folder_, "/", rank_in_world());
  const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0) return;
  write_all(file, packed(own_state()));
  ::close(file);
}

hang::RankStates Mailbox::collect(std::chrono::milliseconds patience) const {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::seconds kTimeToAnswer(20);
  hang::RankStates states;
  std::set<std::string> begun;
  auto last_news = Clock::now();
  while (std::ssize(states) < ranks_in_world() &&
         Clock::now() < last_news + (begun.size() > states.size() ? kTimeToAnswer : patience)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    for (const std::string& name : names_in(folder_)) {
      if (begun.insert(name).second) last_news = Clock::now();
      if (states.contains(std::atoi(name.c_str()))) continue;
      if (auto state =
              unpacked<hang::RankState>(read_file(text(folder_, "/", name)).value_or(""))) {
        states[state->rank] = std::move(*state);
      }
    }
  }
  return states;
}

// Renamed first, or the ranks would answer again as their files go.
void Mailbox::close() const {
  const std::string closed = folder_ + "~";
  std::rename(folder_.c_str(), closed.c_str());
  for (const std::string& name : names_in(closed)) unlink(text(closed, "/", name).c_str());
  rmdir(closed.c_str());
}

}  // namespace sluice::explain_module
