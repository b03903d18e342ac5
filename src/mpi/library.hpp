// Which MPI this is, where its ABI does not tell.
#pragma once

#include <array>
#include <charconv>
#include <string>
#include <string_view>
#include <utility>

#include "real.hpp"

namespace sluice {

inline std::string library_version() {
  constexpr int kLongestInAnyAbi = 8192;
  std::array<char, kLongestInAnyAbi + 1> version{};
  int length = 0;
  real::Get_library_version(version.data(), &length);
  return version.data();
}

// The major and minor number, or zeros if the library's name starts otherwise.
inline std::pair<int, int> release_of(std::string_view name) {
  const std::string version = library_version();
  const std::size_t dot = version.find('.');
  if (!version.starts_with(name) || dot == std::string::npos) return {};
  const std::size_t major = version.find_last_not_of("0123456789", dot - 1) + 1;
  std::pair<int, int> release;
  std::from_chars(&version[major], &version[dot], release.first);
  std::from_chars(&version[dot + 1], version.data() + version.size(), release.second);
  return release;
}

inline bool is_older(std::string_view name, int major, int minor) {
  const auto release = release_of(name);
  return release.first > 0 && release < std::pair(major, minor);
}

// Once a process has had 512 datatypes at a time, MPICH 4.0 hands out handles that it misreads as
// element sizes, and drops the last bytes of the program's own contiguous types.
inline bool misreads_type_handles() {
  static const bool does = release_of("MPICH") == std::pair(4, 0);
  return does;
}

// These have a ROMIO that takes no lock to write a contiguous buffer into one block of a view. A
// neighbour that writes across that block then puts the old bytes back.
inline bool skips_file_lock() {
  static const bool does =
      is_older("MPICH", 3, 4) || is_older("MVAPICH", 3, 0) || is_older("Open MPI", 4, 1);
  return does;
}

// Before MPICH 4.2, ROMIO keeps the number of etypes in a filetype in an int, to find an explicit
// offset. The other MPIs have copies of unknown age.
inline bool may_count_etypes_in_an_int() {
  static const bool may = release_of("MPICH") < std::pair(4, 2);
  return may;
}

// Up to Open MPI 4.0.2, OMPIO keeps the byte that an explicit offset has in its filetype in an int.
inline bool may_count_filetype_bytes_in_an_int() {
  static const bool may = is_older("Open MPI", 4, 1);
  return may;
}

// Before Open MPI 4, OMPIO tells the shared position in etypes, but sets it in bytes.
inline bool may_seek_shared_pointer_in_bytes() {
  static const bool may = is_older("Open MPI", 4, 0);
  return may;
}

// MPICH's ch3 device expands a struct of unlike types to a list of all its runs, and a one-sided
// call overruns a buffer if its target type has thousands of those.
inline bool expands_structs() {
  static const bool does = library_version().find("ch3:") != std::string::npos;
  return does;
}

}  // namespace sluice
