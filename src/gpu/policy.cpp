#include "gpu/policy.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <sstream>

#include "base/link.hpp"
#include "base/text.hpp"
#include "gpu/foreign.hpp"
#include "gpu/intent.hpp"
#include "log/say.hpp"
#include "mpi/quirks.hpp"
#include "settings/settings.hpp"

namespace sluice::gpu {
namespace {

PerApi<bool> stages_ordinary_calls{};
bool stages_host_only_calls = false;
bool is_aware_open_mpi = false;
std::atomic<bool> spans_hosts = false;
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

// This is asked only under a GPU limit, which is for an MPI that takes GPU memory. So one that
// cannot say, such as Open MPI 4 over UCX, is trusted.
bool denies(Api api) {
  if (library().vendor == Vendor::cray) return !is_switched_on("MPICH_GPU_SUPPORT_ENABLED");
  if (library().vendor == Vendor::intel) {
    return api != kLevelZero || !is_switched_on("I_MPI_OFFLOAD");
  }
  for (const char* name : kSupportQueries[api]) {
    if (const auto query = query_named(name)) return query() == 0;
  }
  return false;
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
  for (const Api api : kApis) {
    if (!stages_host_only_calls || (api != kCuda && !serves_other_vendors())) continue;
    stages_ordinary_calls[api] =
        mode == Mode::stage || (api == kCuda ? !is_cuda_aware(comm) : denies(api));
  }
  is_aware_open_mpi = mode == Mode::automatic && quirk::kPartialDeviceRma;
  if (is_cuda_mvapich()) mvapich_limit = gpudirect_limit();
  start_watching_for_driver();
}

void warn_of_idle_settings() {
  constexpr PerApi<const char*> kNeeds{
      "a driver of CUDA 11 or later, and a build with -Dcuda=enabled",
      "libamdhip64 of ROCm 5, 6 or 7 to be loaded; HSA alone is not enough",
      "a libze_loader.so.1 with all of the 1.1 interface"};
  const Settings& given = settings();
  const bool is_off = given.gpu == Settings::Gpu::off;
  if (is_off && (given.gpu_limit != 0 || given.gpu_sync)) {
    warn_once("idle GPU setting",
              text(given.gpu_sync ? "SLUICE_GPU_SYNC" : "SLUICE_GPU_LIMIT",
                   " has no effect with SLUICE_GPU=off. Use SLUICE_GPU=direct."));
  }
  const bool is_staging = given.gpu == Settings::Gpu::stage;
  if (is_off || !(is_staging || given.gpu_sync)) return;
  const auto api = foreign_runtime();
  if (!api || (!is_staging && any_runtime_is_loaded())) return;
  warn_once("idle GPU setting",
            text(is_staging ? "SLUICE_GPU=stage" : "SLUICE_GPU_SYNC", " has no effect on ",
                 kVendorNames[*api], " GPU memory: it needs ", kNeeds[*api], "."));
}

void note_several_hosts() { spans_hosts = true; }

bool stages(Path path) {
  if (path == Path::host_only) return stages_host_only_calls && driver_is_loaded();
  return std::ranges::any_of(kApis,
                             [](Api api) { return stages_ordinary_calls[api] && is_served(api); });
}

bool stages(Path path, const Place& place) {
  return place.is_device && (path == Path::host_only ? stages_host_only_calls
                                                     : stages_ordinary_calls[place.runtime->api]);
}

bool is_beyond_the_mpi(const Place& place) {
  return place.is_device && (!place.is_managed || (spans_hosts && stages(Path::ordinary, place)));
}

GpuOutlook outlook() {
  static const GpuOutlook found = [] {
    const bool will_stage = settings().gpu == Settings::Gpu::stage || stages(Path::ordinary) ||
                            (stages_ordinary_calls[kCuda] && program_intends_cuda());
    return GpuOutlook{.expects_to_stage = will_stage,
                      .can_stage = stages_host_only_calls && (kServesCuda || driver_is_loaded()),
                      .has_foreign_runtime = has_foreign_runtime()};
  }();
  return found;
}

bool may_meet_device_memory() {
  return settings().gpu != Settings::Gpu::off &&
         (settings().gpu == Settings::Gpu::stage || driver_is_loaded() ||
          (kServesCuda && host_has_driver()) || (serves_other_vendors() && host_has_other_gpus()));
}

bool mpi_denies_all_gpus() {
  static const bool denies_all = std::ranges::all_of(kSupportQueries, [](const auto& names) {
    return query_named(names[0]) != nullptr && query_named(names[0])() == 0;
  });
  return denies_all;
}

bool has_partial_rma_support() {
  return is_aware_open_mpi && std::ranges::any_of(kApis, [](Api api) {
           return !stages_ordinary_calls[api] && (api == kCuda || is_served(api));
         });
}

bool cannot_accumulate_to(Count address) {
  if (!is_aware_open_mpi || !driver_is_loaded()) return false;
  const Place place = locate(address);
  return place.is_device && !place.is_managed && !stages(Path::ordinary, place);
}

Count vendor_rma_limit() { return mvapich_limit; }

bool is_builtin(MPI_Op op) {
  const std::array builtin{MPI_SUM,  MPI_MAX,  MPI_MIN, MPI_PROD, MPI_BAND,   MPI_BOR,
                           MPI_BXOR, MPI_LAND, MPI_LOR, MPI_LXOR, MPI_MINLOC, MPI_MAXLOC};
  return std::find(builtin.begin(), builtin.end(), op) != builtin.end();
}

}  // namespace sluice::gpu
