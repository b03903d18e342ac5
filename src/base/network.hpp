// A network that the MPI has opened.
#pragma once

#include <array>

#include "base/count.hpp"

namespace sluice {

struct Network {
  Count ceiling = kHuge;        // The longest message that it carries.
  std::array<char, 96> name{};  // As in "libfabric's provider psm3".

  [[nodiscard]] bool is_known() const { return name[0] != '\0'; }
};

}  // namespace sluice
