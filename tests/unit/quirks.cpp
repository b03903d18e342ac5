#include "mpi/quirks.hpp"

#include <catch2/catch.hpp>

TEST_CASE("Spectrum MPI gets the workarounds for an old Open MPI") {
  const auto gets_them = [](const std::string& banner) {
    sluice::Library mpi;
    mpi.vendor = sluice::Vendor::open_mpi;
    mpi.release = sluice::release_in(banner);
    return sluice::quirk::kSkipsFileLockApplies(mpi);
  };
  CHECK(gets_them("Open MPI v10.4.0.03rtm0, package: IBM Spectrum MPI, ident: 10.4.0.03rtm0"));
  CHECK(gets_them("Open MPI v4.0.7, package: Open MPI Distribution, ident: 4.0.7"));
  CHECK(!gets_them("Open MPI v5.0.8, package: Open MPI Distribution, ident: 5.0.8"));
}
