#include "probe/buffer.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <limits>
#include <string>
#include <vector>

namespace sluice::probe {
namespace {

// Patterns are written and checked through a piece of host memory of this many words.
constexpr Count kPiece = 1 << 16;

// The number after `key` in a file of keys and numbers, or with no key the file's first word.
Count number_in(const std::string& path, std::string_view key, Count fallback) {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) continue;
  Count number = 0;
  return file >> number ? number : fallback;
}

// A batch job's limit is set on its control group, or on one above it.
Count room_in_group(const std::string& mount, std::string group, const char* limit,
                    const char* statistic) {
  Count room = std::numeric_limits<Count>::max();
  for (group += '/'; !group.empty();) {
    group.resize(group.rfind('/'));
    const std::string folder = mount + group + '/';
    const Count used = number_in(folder + "memory.stat", statistic, 0);
    room = std::min(room, number_in(folder + limit, "", std::numeric_limits<Count>::max()) - used);
  }
  return room;
}

}  // namespace

Count free_host_memory() {
  Count room = number_in("/proc/meminfo", "MemAvailable:", 0) * 1024;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::string group = line.substr(line.find(":/") + 1);
    if (line.starts_with("0::")) {
      room = std::min(room, room_in_group("/sys/fs/cgroup", group, "memory.max", "anon"));
    } else if (line.find(":memory:") != std::string::npos) {
      room = std::min(room, room_in_group("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes",
                                          "total_rss"));
    }
  }
  return room;
}

Buffer::Buffer(Count words, Gpu* gpu) : words_(words), gpu_(gpu) {
  const std::size_t bytes = std::max<Count>(words, 1) * sizeof(Word);
  data_ = static_cast<Word*>(gpu != nullptr ? gpu->allocate(bytes) : std::malloc(bytes));
}

Buffer::~Buffer() {
  if (gpu_ == nullptr) {
    std::free(data_);
  } else if (data_ != nullptr) {
    gpu_->release(data_);
  }
}

void Buffer::fill(const Pattern& pattern) {
  std::vector<Word> piece(kPiece);
  for (Count start = 0; start < words_; start += kPiece) {
    const Count words = std::min(kPiece, words_ - start);
    for (Count i = 0; i < words; ++i) piece[i] = pattern(start + i);
    if (gpu_ != nullptr) {
      gpu_->copy(data_ + start, piece.data(), words * sizeof(Word));
    } else {
      std::memcpy(data_ + start, piece.data(), words * sizeof(Word));
    }
  }
}

bool Buffer::holds(const Pattern& pattern) const {
  std::vector<Word> piece(kPiece);
  for (Count start = 0; start < words_; start += kPiece) {
    const Count words = std::min(kPiece, words_ - start);
    if (gpu_ != nullptr) gpu_->copy(piece.data(), data_ + start, words * sizeof(Word));
    const Word* found = gpu_ != nullptr ? piece.data() : data_ + start;
    for (Count i = 0; i < words; ++i) {
      if (found[i] != pattern(start + i)) return false;
    }
  }
  return true;
}

}  // namespace sluice::probe
