// Which MPI this is. It is asked at run time, as one back end serves many, and may be before Init.
#pragma once

#include <compare>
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

struct Library {
  std::string banner;  // From MPI_Get_library_version.
  Vendor vendor = Vendor::unknown;
  Release release;           // Zero if the banner gives none.
  bool is_open_mpi = false;  // Or a vendor's build of it. Any other is taken for kin of MPICH.
  bool has_ch3 = false;
  bool has_ucx = false;
  bool has_one_lock = false;  // MPICH's ROMIO has no mutex of its own.
};

const Library& library();

// Whether Open MPI leaves the matching to a network library, such as libfabric. Ask after Init.
bool uses_mtl();

}  // namespace sluice
