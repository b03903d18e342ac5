#pragma once

#include <array>
#include <charconv>
#include <chrono>
#include <cstdint>
#include <string>
#include <type_traits>

namespace sluice {

// Joins strings and numbers.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string joined;
  const auto append = [&joined]<class Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part>) {
      joined += std::to_string(part);
    } else {
      joined += part;
    }
  };
  (append(parts), ...);
  return joined;
}

inline std::string hexadecimal(std::uint64_t value) {
  std::array<char, 18> digits{'0', 'x'};
  return {digits.data(), std::to_chars(digits.begin() + 2, digits.end(), value, 16).ptr};
}

inline std::string spelt_time(std::chrono::milliseconds time) {
  return time.count() % 1000 == 0 ? text(time.count() / 1000, " s") : text(time.count(), " ms");
}

}  // namespace sluice
