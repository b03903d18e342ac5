// Which MPI this is, where its ABI does not tell.
#pragma once

#include <array>
#include <string>

#include "real.hpp"

namespace sluice {

inline std::string library_version() {
  constexpr int kLongestInAnyAbi = 8192;
  std::array<char, kLongestInAnyAbi + 1> version{};
  int length = 0;
  real::Get_library_version(version.data(), &length);
  return version.data();
}

// Once a process has had 512 datatypes at a time, MPICH 4.0 hands out handles that it misreads as
// element sizes, and drops the last bytes of the program's own contiguous types.
inline bool misreads_type_handles() {
  static const bool does = [] {
    const std::string version = library_version();
    return version.starts_with("MPICH Version:") &&
           version.compare(version.find_first_of("0123456789"), 3, "4.0") == 0;
  }();
  return does;
}

// MPICH's ch3 device expands a struct of unlike types to a list of all its runs, and a one-sided
// call overruns a buffer if its target type has thousands of those.
inline bool expands_structs() {
  static const bool does = library_version().find("ch3:") != std::string::npos;
  return does;
}

}  // namespace sluice
