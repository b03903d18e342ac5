// A place in the program's code. It reads alike on every rank.
#pragma once

#include <compare>
#include <string>

#include "base/count.hpp"

namespace sluice {

struct Site {
  std::string function;  // Empty if the file has no name for it.
  std::string file;      // The program, a library or a script. Empty if the place is not known.
  Count offset = 0;      // As addr2line takes it: inside the call, and not after it.
  Count script_line = 0;

  auto operator<=>(const Site&) const = default;
  void fields(auto& archive) { archive(function, file, offset, script_line); }

  // "solve.c:12", or empty without debugging information. This may load libdw, and read the file.
  [[nodiscard]] std::string source() const;

  // "function (file+0xoffset)"
  [[nodiscard]] std::string place() const;

  // "function (solve.c:12)", or else the place.
  [[nodiscard]] std::string spelt() const;
};

}  // namespace sluice
