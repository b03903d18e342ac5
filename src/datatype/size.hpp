// The sizes of datatypes, and handles as numbers.
#pragma once

#include <array>
#include <atomic>
#include <climits>
#include <cstdint>
#include <type_traits>

#include "base/count.hpp"
#include "base/tripwire.hpp"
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

  // The least weight that leaves the fast path.
  static void set_fast_bound(Count bytes);
  static Count fast_bound() { return table_.bound.load(std::memory_order_relaxed); }

  // Negative for any other type.
  static Count of(MPI_Datatype type) {
    const std::size_t slot = slot_of<kBits>(type);
    return table_.types[slot] == type ? table_.sizes[slot] : -1;
  }

  // False for any other type, and for a negative count.
  static bool is_below_bound(Count count, MPI_Datatype type) {
    const std::size_t slot = slot_of<kBits>(type);
    return table_.types[slot] == type && count >= INT_MIN && count <= INT_MAX &&
           static_cast<std::uint32_t>(count) <
               glance<std::uint32_t>(&table_.least_large_counts[slot]);
  }

 private:
  static constexpr int kBits = 10;

  // Parallel arrays, whose entries the processor can address with no arithmetic.
  struct Table {
    std::array<std::atomic<std::uint32_t>, 1 << kBits> least_large_counts;
    std::array<MPI_Datatype, 1 << kBits> types;
    std::array<std::int32_t, 1 << kBits> sizes;
    std::atomic<Count> bound;
  };

  static Table table_;
};

// Zero for a null handle, which is the MPI's to reject.
Count size_of(MPI_Datatype type);

// kHuge for a negative count.
inline Count bytes_of(Count count, MPI_Datatype type) {
  return count == 0 ? 0 : product_or_huge(count, size_of(type));
}

}  // namespace sluice
