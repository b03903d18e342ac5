// "Is it small?": all that a call below the limit pays for.
#pragma once

#include <array>
#include <cstdint>
#include <type_traits>

#include "gpu/driver.hpp"
#include "mpi/call.hpp"
#include "settings/limits.hpp"

namespace sluice {

// A handle is an int in some ABIs and a pointer in others.
template <class Handle>
std::uintptr_t bits_of(Handle handle) {
  if constexpr (std::is_pointer_v<Handle>) {
    return reinterpret_cast<std::uintptr_t>(handle);
  } else {
    return static_cast<unsigned>(handle);
  }
}

// The sizes of the common predefined types, so that the MPI need not be asked. Written once.
class BasicSizes {
 public:
  static void learn();

  // Negative for any other type.
  static Count of(MPI_Datatype type) {
    const Entry& entry = entry_for(type);
    return entry.type == type ? entry.size : -1;
  }

 private:
  struct Entry {
    MPI_Datatype type;
    Count size;
  };

  static Entry& entry_for(MPI_Datatype type) {
    constexpr std::uint32_t kGoldenRatio = 0x9e3779b1;
    return entries_[static_cast<std::uint32_t>(bits_of(type)) * kGoldenRatio >> 22];
  }

  static inline std::array<Entry, 1024> entries_{};
};

// Zero for a null handle, which is the MPI's to reject.
Count size_of(MPI_Datatype type);

// kHuge for a negative count.
inline Count bytes_of(Count count, MPI_Datatype type) {
  return count == 0 ? 0 : product_or_huge(count, size_of(type));
}

// A call's weight is the number that decides, against the limit, whether it is split.
template <class Args>
auto weight(const Args& call) -> decltype(bytes_of(call.count, call.type)) {
  return bytes_of(call.count, call.type);
}

// The quick half of is_small(): a table look-up and a multiplication, with no call.
inline bool is_plainly_small(const auto& call) {
  std::uint64_t bytes = 0;
  const Count size = BasicSizes::of(call.type);
  return size >= 0 && !gpu::may_matter() &&
         !__builtin_mul_overflow(static_cast<std::uint64_t>(call.count),
                                 static_cast<std::uint64_t>(size), &bytes) &&
         bytes < static_cast<std::uint64_t>(threshold.load(std::memory_order_relaxed));
}

bool is_small(const auto& call) {
  return !gpu::may_matter() && weight(call) < threshold.load(std::memory_order_relaxed);
}

}  // namespace sluice
