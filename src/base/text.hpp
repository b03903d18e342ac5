#pragma once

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

}  // namespace sluice
