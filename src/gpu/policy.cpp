#include "gpu/policy.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>

#include "base/link.hpp"
#include "gpu/cuda.hpp"
#include "gpu/foreign.hpp"
#include "gpu/intent.hpp"
#include "mpi/quirks.hpp"
#include "settings/settings.hpp"

namespace sluice::gpu {
namespace {

bool stages_ordinary_calls = false;
bool stages_host_only_calls = false;
bool is_aware_open_mpi = false;
Count mvapich_limit = kHuge;

bool is_switched_on(const char* variable) {
  const char* const value = std::getenv(variable);
  return value != nullptr && parse_switch(value).value_or(true) && *value != '\0';
}

auto query_named(const char* name) {
  return reinterpret_cast<int (*)()>(sluice_mpi_function(name));
}

// Job scripts set these variables for every MPI alike, so each counts only for its own vendor.
bool is_gpudirect_mvapich() {
  return library().vendor == Vendor::mvapich &&
         (is_switched_on("MV2_USE_CUDA") || is_switched_on("MVP_USE_CUDA"));
}

// The last is MVAPICH-Plus's, which has no limit on GPU-direct transfers to go with it.
bool is_cuda_mvapich() {
  return is_gpudirect_mvapich() ||
         (library().vendor == Vendor::mvapich && is_switched_on("MVP_ENABLE_GPU"));
}

// MPI 4.1's way to say so. An MPI may list only the kinds that the launcher was asked for.
bool lists_cuda_memory(MPI_Comm comm) {
  MPI_Info info = MPI_INFO_NULL;
  if (real::Info_get_string == nullptr || real::Comm_get_info(comm, &info) != MPI_SUCCESS) {
    return false;
  }
  std::array<char, kKiB> value{};
  int room = value.size();
  int found = 0;
  real::Info_get_string(info, "mpi_memory_alloc_kinds", &room, value.data(), &found);
  real::Info_free(&info);
  std::istringstream kinds(value.data());
  for (std::string kind; std::getline(kinds, kind, ',');) {
    if (parse_choice(kind, "cuda|cuda:device")) return true;
  }
  return false;
}

bool is_cuda_aware(MPI_Comm comm) {
  if (lists_cuda_memory(comm)) return true;
  if (library().vendor == Vendor::cray) {
    return is_switched_on("MPICH_GPU_SUPPORT_ENABLED");
  }
  if (library().vendor == Vendor::intel) {
    const char* const mode = std::getenv("I_MPI_OFFLOAD_MODE");
    return is_switched_on("I_MPI_OFFLOAD") && mode != nullptr && parse_choice(mode, "cuda|auto");
  }
  const auto query = query_named("MPIX_Query_cuda_support");
  if (query == nullptr) return is_cuda_mvapich();
  if (quirk::before(library(), Vendor::mvapich, {3, 0}) && !is_cuda_mvapich()) return false;
  const auto* const switched_on = static_cast<const bool*>(sluice_mpi_object("opal_cuda_support"));
  const auto* const built_in =
      static_cast<const bool*>(sluice_mpi_object("opal_built_with_cuda_support"));
  if (quirk::kCudaQueryIgnoresSwitch && built_in != nullptr && *built_in && switched_on != nullptr)
    return *switched_on;
  return query() != 0;
}

Count gpudirect_limit() {
  constexpr Count kMvapichDefault = 8192;
  for (const char* variable : {"MV2_GPUDIRECT_LIMIT", "MVP_GPUDIRECT_LIMIT"}) {
    const char* const value = std::getenv(variable);
    if (const auto size = parse_size(value != nullptr ? value : "")) {
      return std::max(*size, kSmallestSize);
    }
  }
  return is_gpudirect_mvapich() ? kMvapichDefault : kHuge;
}

}  // namespace

void choose_policy(MPI_Comm comm) {
  using Mode = Settings::Gpu;
  const Mode mode = settings().gpu;
  if (mode == Mode::off) return;
  stages_host_only_calls = mode != Mode::direct;
  stages_ordinary_calls = mode == Mode::stage || (stages_host_only_calls && !is_cuda_aware(comm));
  is_aware_open_mpi = stages_host_only_calls && !stages_ordinary_calls && quirk::kPartialDeviceRma;
  if (is_cuda_mvapich()) mvapich_limit = gpudirect_limit();
  start_watching_for_driver();
}

bool stages(Path path) {
  return driver_is_loaded() &&
         (path == Path::host_only ? stages_host_only_calls : stages_ordinary_calls);
}

GpuOutlook outlook() {
  static const GpuOutlook found = [] {
    const bool will_stage =
        settings().gpu == Settings::Gpu::stage || (stages_ordinary_calls && program_intends_cuda());
    return GpuOutlook{.expects_to_stage = will_stage,
                      .can_stage = stages_host_only_calls && kServesCuda,
                      .has_foreign_runtime = has_foreign_runtime()};
  }();
  return found;
}

bool may_meet_device_memory() {
  return kServesCuda && settings().gpu != Settings::Gpu::off &&
         (settings().gpu == Settings::Gpu::stage || driver_is_loaded() || host_has_driver());
}

bool mpi_denies_all_gpus() {
  static const bool denies = std::ranges::all_of(
      std::array{"MPIX_Query_cuda_support", "MPIX_Query_hip_support", "MPIX_Query_ze_support"},
      [](const char* name) { return query_named(name) != nullptr && query_named(name)() == 0; });
  return denies;
}

bool has_partial_rma_support() { return is_aware_open_mpi; }

bool cannot_accumulate_to(Count address) {
  if (!is_aware_open_mpi || !driver_is_loaded()) return false;
  const Place place = locate(address);
  return place.is_device && !place.is_managed;
}

Count vendor_rma_limit() { return mvapich_limit; }

bool is_builtin(MPI_Op op) {
  const std::array builtin{MPI_SUM,  MPI_MAX,  MPI_MIN, MPI_PROD, MPI_BAND,   MPI_BOR,
                           MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_MINLOC, MPI_MAXLOC};
  return std::find(builtin.begin(), builtin.end(), op) != builtin.end();
}

}  // namespace sluice::gpu
