#include "base/record_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <set>

#include "base/files.hpp"
#include "base/text.hpp"

namespace sluice {
namespace {

// A multiple of every page size. The first place holds only the count of those that are taken.
constexpr Count kPlaceSize = 64 * kKiB;
static_assert(sizeof(RankRecord) <= kPlaceSize);

constexpr Count offset_of_place(Count place) { return (place + 1) * kPlaceSize; }

std::string memfd_name(Key format) {
  return "sluice-" + hexadecimal(mix(format, sizeof(RankRecord))).substr(2);
}

std::string link_target(const std::string& path) {
  std::array<char, 128> target{};
  return readlink(path.c_str(), target.data(), target.size() - 1) > 0 ? target.data() : "";
}

Count capacity_of(int descriptor) {
  struct stat facts {};
  return fstat(descriptor, &facts) == 0 ? facts.st_size / kPlaceSize - 1 : 0;
}

void* map_place(int descriptor, Count offset) {
  void* const start =
      mmap(nullptr, kPlaceSize, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, offset);
  return start != MAP_FAILED ? start : nullptr;
}

}  // namespace

std::unique_ptr<RecordFile> RecordFile::create(Key format, Count most_records) {
  // glibc 2.17 lacks MFD_CLOEXEC, MFD_ALLOW_SEALING, F_ADD_SEALS and F_SEAL_SHRINK.
  constexpr int kCloseOnExec = 1;
  constexpr int kAllowSealing = 2;
  constexpr int kAddSeals = 1033;
  constexpr int kSealShrink = 2;
  // Going beyond this limit raises a signal.
  rlimit longest{};
  getrlimit(RLIMIT_FSIZE, &longest);
  const auto bytes = std::min<rlim_t>(offset_of_place(most_records), longest.rlim_cur);
  // The time tells this file from one that has the same path in /proc on another host.
  const std::string name =
      text(memfd_name(format), "-", std::chrono::system_clock::now().time_since_epoch().count());
  const long made = syscall(__NR_memfd_create, name.c_str(), kCloseOnExec | kAllowSealing);
  if (made < 0) return nullptr;
  std::unique_ptr<RecordFile> file(new RecordFile(static_cast<int>(made)));
  const bool is_ready = ftruncate(file->descriptor_, static_cast<off_t>(bytes)) == 0 &&
                        fcntl(file->descriptor_, kAddSeals, kSealShrink) == 0;
  return is_ready ? std::move(file) : nullptr;
}

std::unique_ptr<RecordFile> RecordFile::open(Key format, const std::string& path, int access) {
  if (!link_target(path).starts_with("/memfd:" + memfd_name(format))) return nullptr;
  const int opened = ::open(path.c_str(), access | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  return std::unique_ptr<RecordFile>(opened >= 0 ? new RecordFile(opened) : nullptr);
}

std::vector<std::unique_ptr<RecordFile>> RecordFile::all_on_host(Key format) {
  std::vector<std::unique_ptr<RecordFile>> files;
  std::set<std::string> names;  // A child of fork() has its parent's descriptors.
  for (const std::string& process : names_in("/proc")) {
    if (process[0] < '1' || process[0] > '9') continue;
    for (const std::string& number : names_in(text("/proc/", process, "/fd"))) {
      const std::string path = text("/proc/", process, "/fd/", number);
      auto file = open(format, path, O_RDONLY);
      if (file && names.insert(link_target(path)).second) files.push_back(std::move(file));
    }
  }
  return files;
}

RankRecord* RecordFile::share_record(Key format) {
  if (const char* const given = std::getenv("_SLUICE_RECORDS")) {
    const std::string address = given;
    const std::string path = address.substr(0, address.find(':'));
    const bool is_the_one =
        address == text(path, ":", hexadecimal(mix_text(0, link_target(path).c_str())));
    const auto file = is_the_one ? open(format, path, O_RDWR) : nullptr;
    if (RankRecord* const record = file ? file->take_place() : nullptr) {
      record->is_watched = 1;
      return record;
    }
  }
  auto file = create(format, 1);
  RankRecord* const record = file ? file->take_place() : nullptr;
  // The program may close the descriptor, so it is never used again.
  if (record != nullptr) file->descriptor_ = -1;
  return record;
}

RecordFile::~RecordFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

std::string RecordFile::address_in(int process) const {
  const std::string name = link_target(text("/proc/self/fd/", descriptor_));
  return text("/proc/", process, "/fd/", descriptor_, ":", hexadecimal(mix_text(0, name.c_str())));
}

Count RecordFile::size() const {
  constexpr Count kMostRecords = 1 << 16;
  Count taken = 0;
  if (pread(descriptor_, &taken, sizeof taken, 0) != sizeof taken) return 0;
  return std::min({taken, capacity_of(descriptor_), kMostRecords});
}

bool RecordFile::read(Count place, RankRecord& record, std::size_t bytes) const {
  const ssize_t length = pread(descriptor_, &record, bytes, offset_of_place(place));
  return length == static_cast<ssize_t>(bytes) && record.process_id > 0;
}

void RecordFile::set_ending(Count place, RankRecord::Ending ending) const {
  const Count offset = offset_of_place(place) + Count{offsetof(RankRecord, ending)};
  [[maybe_unused]] const ssize_t written = pwrite(descriptor_, &ending, sizeof ending, offset);
}

void RecordFile::erase(Count place) const {
  constexpr int kPunchHole =
      3;  // FALLOC_FL_PUNCH_HOLE, with the FALLOC_FL_KEEP_SIZE that it needs.
  fallocate(descriptor_, kPunchHole, offset_of_place(place), kPlaceSize);
}

RankRecord* RecordFile::take_place() const {
  const Count capacity = capacity_of(descriptor_);
  auto* const taken = static_cast<Count*>(capacity > 0 ? map_place(descriptor_, 0) : nullptr);
  if (taken == nullptr) return nullptr;
  const Count place = std::atomic_ref(*taken).fetch_add(1);
  munmap(taken, kPlaceSize);
  if (place < 0 || place >= capacity) return nullptr;
  return static_cast<RankRecord*>(map_place(descriptor_, offset_of_place(place)));
}

}  // namespace sluice
