// The sizes of datatypes, and handles as numbers.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <type_traits>

#include "base/count.hpp"
#include "mpi/call.hpp"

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

// A handle's place in a table of 2^Bits entries.
template <int Bits, class Handle>
std::uint32_t slot_of(Handle handle) {
  constexpr std::uint32_t kGoldenRatio = 0x9e3779b1;
  return static_cast<std::uint32_t>(bits_of(handle)) * kGoldenRatio >> (32 - Bits);
}

// The sizes of the common predefined types, so that the MPI need not be asked.
class BasicSizes {
 public:
  static void learn();
  static void set_threshold(Count bytes);

  // Negative for any other type.
  static Count of(MPI_Datatype type) {
    const Entry& entry = entry_for(type);
    return entry.type == type ? entry.size : -1;
  }

  // False for any other type, and for a negative count.
  static bool is_below_threshold(Count count, MPI_Datatype type) {
    const Entry& entry = entry_for(type);
    return entry.type == type && static_cast<std::uint64_t>(count) <
                                     entry.least_large_count.load(std::memory_order_relaxed);
  }

 private:
  struct alignas(16) Entry {
    MPI_Datatype type;
    std::int32_t size;
    std::atomic<std::uint32_t> least_large_count;
  };

  static constexpr int kBits = 10;

  static Entry& entry_for(MPI_Datatype type) { return entries_[slot_of<kBits>(type)]; }

  static std::array<Entry, 1 << kBits> entries_;
};

// Zero for a null handle, which is the MPI's to reject.
Count size_of(MPI_Datatype type);

// kHuge for a negative count.
inline Count bytes_of(Count count, MPI_Datatype type) {
  return count == 0 ? 0 : product_or_huge(count, size_of(type));
}

}  // namespace sluice
