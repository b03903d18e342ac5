// Memory for the probe's messages, on the host or on the first GPU.
#pragma once

#include <cstdint>
#include <functional>

#include "base/count.hpp"

namespace sluice::probe {

using Word = std::uint64_t;
using Pattern = std::function<Word(Count index)>;

// Makes the first GPU's primary context current. Returns whether that worked.
bool use_first_gpu();

// The bytes that this host's processes can still take, under their control group's limit too.
Count free_host_memory();
Count free_device_memory();

class Buffer {
 public:
  Buffer(Count words, bool on_device);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  // Null if the allocation failed.
  [[nodiscard]] Word* data() const { return data_; }

  void fill(const Pattern& pattern);
  [[nodiscard]] bool holds(const Pattern& pattern) const;

 private:
  Word* data_ = nullptr;
  Count words_;
  bool on_device_;
};

}  // namespace sluice::probe
