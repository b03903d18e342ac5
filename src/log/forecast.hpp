// How far a call site's integers are from overflowing an int, as the problem grows.
#pragma once

#include <algorithm>
#include <climits>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/count.hpp"

namespace sluice {

// The largest of each kind among a call's arguments, or among all the calls of a site.
struct Integers {
  using Value = std::uint32_t;

  // A site that has passed this much keeps that number in 64 bits, and is safe.
  static constexpr Value kBeyondInt = Value{INT_MAX} + 1;

  Value count = 0;
  Value displacement = 0;
  Value wide = 0;  // An MPI_Aint or MPI_Offset, which programs often compute in an int.

  static void raise(Value& largest, Count value) {
    largest = static_cast<Value>(std::clamp<Count>(value, largest, kBeyondInt));
  }

  Integers& operator+=(const Integers& more) {
    raise(count, more.count);
    raise(displacement, more.displacement);
    raise(wide, more.wide);
    return *this;
  }

  bool operator==(const Integers&) const = default;
  void fields(auto& archive) { archive(count, displacement, wide); }
  [[nodiscard]] Value largest() const { return std::max({count, displacement, wide}); }
};

// The one of a site's integers that overflows first.
struct Forecast {
  const char* quantity;  // As the JSON report names it.
  const char* subject;   // With its verb.
  Count value;

  // None if the site has no integer that could overflow.
  static std::optional<Forecast> of(std::string_view call, const Integers& integers);

  // For a site at which Sluice has repaired one.
  static Forecast of_wrapped();

  // The factor by which the value can grow, rounded down to a tenth below 10, and else to a whole.
  [[nodiscard]] std::string headroom() const;

  // "displacements overflow at 89× this size (24000000 now)"
  [[nodiscard]] std::string spelt() const;
};

}  // namespace sluice
