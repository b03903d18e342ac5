// Sizes, counts and addresses are 64 bits wide everywhere inside Sluice.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace sluice {

using Count = std::int64_t;

// Above every limit. Negative and overflowing sizes become this, so that they never look small.
inline constexpr Count kHuge = std::numeric_limits<Count>::max();

inline constexpr Count kKiB = Count{1} << 10;
inline constexpr Count kMiB = Count{1} << 20;

constexpr Count product_or_huge(Count left, Count right) {
  Count product = 0;
  return (left | right) < 0 || __builtin_mul_overflow(left, right, &product) ? kHuge : product;
}

constexpr Count sum_or_huge(Count left, Count right) {
  Count sum = 0;
  return (left | right) < 0 || __builtin_add_overflow(left, right, &sum) ? kHuge : sum;
}

constexpr Count divide_up(Count total, Count part) { return (total + part - 1) / part; }

// For the counts of a forwarded call. Those that describe data fit by then; the others, such as
// a receive count away from the root, may hold anything.
template <class Integer>
constexpr Integer saturate(Count value) {
  using Limits = std::numeric_limits<Integer>;
  return static_cast<Integer>(std::clamp<Count>(value, Limits::min(), Limits::max()));
}

enum class Access { read, write };

// Addresses [first, last).
struct Span {
  Count first = 0;
  Count last = 0;
};

// Nothing is mapped in the first page or below it, where the data of a null buffer would lie.
inline bool is_null_buffer(Span data) { return data.last > data.first && data.first < 4 * kKiB; }

inline Count address_of(const void* pointer) { return reinterpret_cast<std::intptr_t>(pointer); }

// NOLINTNEXTLINE(performance-no-int-to-ptr): MPI_BOTTOM makes addresses of displacements.
inline void* pointer_to(Count address) { return reinterpret_cast<void*>(address); }

}  // namespace sluice
