#include "log/speaker.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <thread>

#include "base/count.hpp"
#include "base/files.hpp"
#include "log/job.hpp"

namespace sluice {
namespace {

using namespace std::chrono_literals;

// Above any rank and any process ID.
constexpr Count kBytesPerTopic = Count{1} << 24;

Count first_byte_for(Key topic) {
  return static_cast<Count>(mix(job_key(), topic) >> 26) * kBytesPerTopic;
}

void wait_while(auto condition, std::chrono::milliseconds nap, std::chrono::seconds longest) {
  const auto deadline = std::chrono::steady_clock::now() + longest;
  while (condition() && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(nap);
  }
}

// Where locks do not work, no byte is held by another.
class LockedBytes {
 public:
  explicit LockedBytes(const std::string& path) : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC)) {}

  void hold(Count byte) const { apply(kSetLock, F_RDLCK, byte, 1); }
  void release(Count byte) const { apply(kSetLock, F_UNLCK, byte, 1); }

  [[nodiscard]] bool others_hold(Count first, Count length) const {
    return apply(kGetLock, F_WRLCK, first, length) != F_UNLCK;
  }

  // Burns's mutual exclusion, which needs only one flag for each rank. The winner also holds the
  // first byte, so that a lower rank that comes later gives way too.
  [[nodiscard]] bool elects(Count first, Count place) const {
    const auto is_outranked = [&] { return others_hold(first, place); };
    if (is_outranked()) return false;
    hold(first + place);
    wait_while([&] { return !is_outranked() && others_hold(first, kBytesPerTopic); }, 1ms, 1s);
    const bool wins = !is_outranked();
    wins ? hold(first) : release(first + place);
    return wins;
  }

 private:
  // F_OFD_GETLK and F_OFD_SETLK, which old headers lack. The plain kind of lock is lost when the
  // process closes the file anywhere.
  static constexpr int kGetLock = 36;
  static constexpr int kSetLock = 37;

  // NOLINTNEXTLINE(modernize-use-nodiscard): only a query has an answer.
  int apply(int command, short type, Count first, Count length) const {
    struct flock lock {};
    lock.l_type = type;
    lock.l_start = first;
    lock.l_len = length;
    return fcntl(file_, command, &lock) == 0 ? lock.l_type : F_UNLCK;
  }

  int file_;
};

// The host's own comes first, so that a file server hears from one rank of each host.
struct CommonFiles {
  std::array<LockedBytes, 3> all{
      LockedBytes("/dev/null"), LockedBytes(file_holding(reinterpret_cast<void*>(&first_byte_for))),
      LockedBytes("/proc/self/exe")};
};

const auto& common_files() { return immortal<CommonFiles>().all; }

Count speakers_byte() { return first_byte_for(mix_text(0, "speaking")); }

}  // namespace

bool elect_speaker(Key topic) {
  const Count place = 1 + (ranks_in_world() > 0 ? rank_in_world() : getpid());
  return std::ranges::all_of(common_files(), [&](const LockedBytes& file) {
    return file.elects(first_byte_for(topic), place);
  });
}

Speaking::Speaking() {
  for (const LockedBytes& file : common_files()) file.hold(speakers_byte());
}

Speaking::~Speaking() {
  for (const LockedBytes& file : common_files()) file.release(speakers_byte());
}

void await_speakers() {
  const auto is_held = [](const LockedBytes& file) { return file.others_hold(speakers_byte(), 1); };
  std::this_thread::sleep_for(100ms);
  wait_while([&] { return std::ranges::any_of(common_files(), is_held); }, 100ms, 3s);
  std::this_thread::sleep_for(200ms);
}

}  // namespace sluice
