#include "mpi/library.hpp"

#include <array>
#include <string_view>
#include <utility>

#include "base/link.hpp"
#include "real.hpp"

namespace sluice {
namespace {

std::string ask_for_banner() {
  constexpr int kLongestInAnyAbi = 8192;
  std::array<char, kLongestInAnyAbi + 1> banner{};
  int length = 0;
  real::Get_library_version(banner.data(), &length);
  return banner.data();
}

Vendor vendor_in(std::string_view banner) {
  constexpr std::array<std::pair<std::string_view, Vendor>, 5> kNames{
      {{"Open MPI", Vendor::open_mpi},
       {"MVAPICH", Vendor::mvapich},
       {"CRAY", Vendor::cray},
       {"Intel", Vendor::intel},
       {"MPICH", Vendor::mpich}}};
  // Later lines list build options, which may name anything.
  const std::string_view first_line = banner.substr(0, banner.find('\n'));
  for (const auto& [name, vendor] : kNames) {
    if (first_line.find(name) != std::string_view::npos) return vendor;
  }
  return Vendor::unknown;
}

Library identify() {
  const auto has = [](const char* function) { return sluice_mpi_function(function) != nullptr; };
  const std::string banner = ask_for_banner();
  return {.banner = banner,
          .vendor = vendor_in(banner),
          .release = release_in(banner),
          .is_open_mpi = has("opal_progress_register"),
          .has_ch3 = banner.find("ch3:") != std::string::npos,
          .has_ucx = has("ucp_disconnect_nb"),
          .has_one_lock = has("MPIR_Ext_cs_yield") && !has("MPIR_Ext_mutex_init")};
}

}  // namespace

const Library& library() {
  static const auto* const identified = new Library(identify());
  return *identified;
}

bool uses_mtl() {
  static const auto* const module = static_cast<void**>(sluice_mpi_object("ompi_mtl"));
  return module != nullptr && *module != nullptr;
}

}  // namespace sluice
