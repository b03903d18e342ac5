#include "log/forecast.hpp"

#include "base/text.hpp"

namespace sluice {
namespace {

Forecast of_wide(std::string_view call, Count value) {
  if (call.starts_with("MPI_File_")) {
    return {"file_offset", "the file offset, if computed in an int, overflows", value};
  }
  if (call.starts_with("MPI_Win_")) {
    return {"window_size", "the window size, if computed in an int, overflows", value};
  }
  return {"displacement", "the displacement, if computed in an int, overflows", value};
}

}  // namespace

std::optional<Forecast> Forecast::of(std::string_view call, const Integers& integers) {
  std::optional<Forecast> nearest;
  for (const Forecast& each :
       {Forecast{"count", "the count overflows", integers.count},
        Forecast{"displacement", "displacements overflow", integers.displacement},
        of_wide(call, integers.wide)}) {
    if (each.value > (nearest ? nearest->value : 0) && each.value < Integers::kBeyondInt)
      nearest = each;
  }
  return nearest;
}

Forecast Forecast::of_wrapped() {
  return {"wrapped", "an int has overflowed already, and Sluice repaired it", Integers::kBeyondInt};
}

std::string Forecast::headroom() const {
  const Count tenths = Count{Integers::kBeyondInt} * 10 / value;
  return tenths < 100 ? text(tenths / 10, ".", tenths % 10) : text(tenths / 10);
}

std::string Forecast::spelt() const {
  if (value == Integers::kBeyondInt) return subject;
  return text(subject, " at ", headroom(), "× this size (", value, " now)");
}

}  // namespace sluice
