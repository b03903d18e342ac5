// Which MPI this is. It is asked at run time, as one back end serves many, and may be before Init.
#pragma once

#include <compare>
#include <cstdio>
#include <string>

namespace sluice {

// MVAPICH, Intel MPI and Cray MPICH descend from MPICH, but number their releases themselves.
enum class Vendor { mpich, mvapich, intel, cray, open_mpi, unknown };

struct Release {
  int major = 0;
  int minor = 0;
  int patch = 0;

  auto operator<=>(const Release&) const = default;
};

// The numbers around the first dot. Spectrum MPI calls itself Open MPI 10, which says nothing of
// the age of the Open MPI in it.
inline Release release_in(const std::string& banner) {
  Release release;
  const std::size_t dot = banner.find('.');
  if (dot == std::string::npos || dot == 0 || banner.find("Spectrum MPI") != std::string::npos) {
    return release;
  }
  const std::size_t start = banner.find_last_not_of("0123456789", dot - 1) + 1;
  std::sscanf(&banner[start], "%d.%d.%d", &release.major, &release.minor, &release.patch);
  return release;
}

struct Library {
  std::string banner;  // From MPI_Get_library_version.
  Vendor vendor = Vendor::unknown;
  Release release;           // Zero if it is unknown, which counts as older than any.
  bool is_open_mpi = false;  // Or a vendor's build of it. Any other is taken for kin of MPICH.
  bool has_ch3 = false;
  bool has_ucx = false;
  bool has_one_lock = false;  // MPICH's ROMIO has no mutex of its own.
};

const Library& library();

// Whether Open MPI leaves the matching to a network library, such as libfabric. Ask after Init.
bool uses_mtl();

}  // namespace sluice
