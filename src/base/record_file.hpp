// Records lie in a memfd, which leaves no file behind. Its owner and root can open it in /proc.
//
// The `sluice` command makes one for the ranks on its host, so that their records outlive them. A
// rank that cannot reach that one makes its own, and keeps one descriptor open for it.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "base/lifetime.hpp"
#include "base/record.hpp"

namespace sluice {

// `format` stands for the table of calls: another release's records cannot be read.
class RecordFile : Immovable {
 public:
  // These return null if the system refuses.
  static std::unique_ptr<RecordFile> create(Key format, Count most_records);
  static std::unique_ptr<RecordFile> open(Key format, const std::string& path, int access);

  // Those that this user may read, of all processes on this host.
  static std::vector<std::unique_ptr<RecordFile>> all_on_host(Key format);

  // Maps a new record for this process. Null if there is none to be had.
  static RankRecord* share_record(Key format);

  ~RecordFile();

  [[nodiscard]] int descriptor() const { return descriptor_; }

  // The value of _SLUICE_RECORDS by which ranks find this file in that process.
  [[nodiscard]] std::string address_in(int process) const;

  // How many places ranks have taken.
  [[nodiscard]] Count size() const;

  // Returns false for a place that is not filled yet, or was erased.
  bool read(Count place, RankRecord& record, std::size_t bytes = sizeof(RankRecord)) const;
  void set_ending(Count place, RankRecord::Ending ending) const;
  void erase(Count place) const;

 private:
  explicit RecordFile(int descriptor) : descriptor_(descriptor) {}

  [[nodiscard]] RankRecord* take_place() const;

  int descriptor_;
};

}  // namespace sluice
