// Memory for the probe's messages, on the host or on the first GPU.
#pragma once

#include <cstdint>
#include <functional>

#include "base/count.hpp"
#include "probe/gpu.hpp"

namespace sluice::probe {

using Word = std::uint64_t;
using Pattern = std::function<Word(Count index)>;

// The bytes that this host's processes can still take, under their control group's limit too.
Count free_host_memory();

class Buffer {
 public:
  // On the host if there is no GPU.
  Buffer(Count words, Gpu* gpu);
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
  Gpu* gpu_;
};

}  // namespace sluice::probe
