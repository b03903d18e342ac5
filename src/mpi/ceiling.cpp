#include "mpi/ceiling.hpp"

#include <dlfcn.h>

#include <sstream>

#include "base/link.hpp"
#include "base/text.hpp"
#include "mpi/libfabric.hpp"
#include "mpi/library.hpp"

namespace sluice {
namespace {

bool sends_over_libfabric() {
  Dl_info module{};
  return uses_mtl() && dladdr(*static_cast<void**>(sluice_mpi_object("ompi_mtl")), &module) != 0 &&
         module.dli_sname != nullptr && std::string_view(module.dli_sname) == "ompi_mtl_ofi";
}

// From wherever Open MPI has it: the command line, the environment or a file.
std::string open_mpi_parameter(const char* name) {
  auto* const find =
      reinterpret_cast<int (*)(const char*, int*)>(sluice_mpi_object("mca_base_var_find_by_name"));
  auto* const get = reinterpret_cast<int (*)(int, const char* const**, void*, void*)>(
      sluice_mpi_object("mca_base_var_get_value"));
  int index = 0;
  const char* const* value = nullptr;
  const bool is_found = find != nullptr && get != nullptr && find(name, &index) == 0 &&
                        get(index, &value, nullptr, nullptr) == 0;
  return is_found && value != nullptr && *value != nullptr ? *value : "";
}

// "verbs" in a list stands for "verbs;ofi_rxm" too.
bool is_listed(const char* provider, const std::string& list) {
  std::istringstream names(normalised(list));
  for (std::string name; std::getline(names, name, ',');) {
    if (!name.empty() && normalised(provider).starts_with(name)) return true;
  }
  return false;
}

// Open MPI has taken the first provider that can match tags and that its two lists allow.
Network first_allowed(const ofi::Info* offers) {
  const std::string included = open_mpi_parameter("mtl_ofi_provider_include");
  const std::string excluded = open_mpi_parameter("mtl_ofi_provider_exclude");
  for (const ofi::Info* offer = offers; offer != nullptr; offer = offer->next) {
    const char* const name = offer->fabric_attr->prov_name;
    const bool can_serve = (offer->caps & ofi::kTagged) != 0 && offer->ep_attr->max_msg_size > 0 &&
                           offer->ep_attr->type == ofi::kReliableDatagram;
    if (can_serve && (included.empty() ? !is_listed(name, excluded) : is_listed(name, included))) {
      return {static_cast<Count>(std::min<std::size_t>(offer->ep_attr->max_msg_size, kHuge)),
              text("libfabric's provider ", name)};
    }
  }
  return {};
}

Network ask_libfabric() {
  void* const libfabric = dlopen("libfabric.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (libfabric == nullptr) return {};
  // As the loader finds it for the MPI: a preloaded library comes first.
  const auto function = [libfabric](const char* name) {
    void* const global = sluice_mpi_object(name);
    return global != nullptr ? global : dlsym(libfabric, name);
  };
  ofi::Info* offers = nullptr;
  reinterpret_cast<ofi::GetInfo*>(function("fi_getinfo"))(ofi::kVersion, nullptr, nullptr, 0,
                                                          nullptr, &offers);
  Network found = first_allowed(offers);
  reinterpret_cast<ofi::FreeInfo*>(function("fi_freeinfo"))(offers);
  dlclose(libfabric);
  return found;
}

}  // namespace

const Network& network() {
  static const auto* const found =
      new Network(sends_over_libfabric() ? ask_libfabric() : Network{});
  return *found;
}

std::string origin_of(Count limit, const Limits& agreed) {
  if (limit == agreed.given_limit) return "SLUICE_LIMIT";
  if (limit == agreed.gpu_limit) return "SLUICE_GPU_LIMIT";
  if (limit != agreed.host_limit) return "the staging of GPU memory";
  if (limit == settings().limit) return "the default";
  if (limit != network().ceiling) return "the ceiling of another rank's network";
  return text("the ceiling of ", network().name);
}

std::string account_of_limit(const Limits& agreed) {
  const auto& [ceiling, name] = network();
  const std::string origin = origin_of(agreed.host_limit, agreed);
  std::string limit = text("the limit is ", agreed.host_limit, " bytes, from ", origin);
  if (!network().is_known() || origin.ends_with(name)) return limit;
  return text(limit, "; ", name, ceiling == kHuge ? " has no ceiling" : text(" carries ", ceiling));
}

std::string warning_of_ceiling(const Limits& agreed) {
  return text("SLUICE_LIMIT is ", agreed.host_limit, " bytes, but ", network().name,
              " carries at most ", network().ceiling,
              ", so a longer message may end the job. Unset SLUICE_LIMIT, or lower it.");
}

}  // namespace sluice
