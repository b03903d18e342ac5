// Linked with tests/transport, this plays a CUDA-aware MPI over the stand-in driver. It reaches
// device memory the way a network card does, fails above a ceiling, and has the real ones' holes:
// there it passes the device address on, and the MPI underneath crashes.
//
//   AWARE_CEILING     the most bytes that a call may move to or from device memory; 32 KiB if unset
//   AWARE_KINDS       if set, the CUDA query says no, and communicators list these kinds of memory
//   AWARE_NO_HOLES    if set, every collective takes device memory
//   AWARE_NO_WINDOWS  if set, device memory for a window is an error, as on Open MPI 5
//   AWARE_VERSION     what MPI_Get_library_version says
#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include "driver/standin.h"
#include "transport/entry.h"

namespace transport {
namespace {

std::atomic<std::int64_t> overlaps = 0;

std::mutex windows_mutex;
std::map<MPI_Win, std::vector<int>> ranks_on_device;

bool has(std::string_view name, std::string_view part) {
  return name.find(part) != std::string_view::npos;
}

bool has_holes() { return std::getenv("AWARE_NO_HOLES") == nullptr; }

bool is_predefined(MPI_Op op) {
  const std::array all{MPI_SUM, MPI_PROD, MPI_MIN,  MPI_MAX, MPI_MINLOC, MPI_MAXLOC,
                       MPI_BOR, MPI_BAND, MPI_BXOR, MPI_LOR, MPI_LAND,   MPI_LXOR};
  return std::ranges::count(all, op) == 1;
}

bool ignores_result(const Call& call) {
  int rank = -1;
  if (has(call.name, "Exscan") && call.get<void*>(0) != MPI_IN_PLACE) {
    PMPI_Comm_rank(call.get<MPI_Comm>(5), &rank);
  }
  return rank == 0;
}

bool is_between_two(std::string_view name) {
  return has(name, "end") || has(name, "ecv") || has(name, "ccumulate") || has(name, "Put") ||
         has(name, "Get") || has(name, "Rput") || has(name, "Rget");
}

// The positions of the buffers that may be device memory. In a hole there are none.
std::vector<int> buffers_of(const Call& call) {
  const std::string_view name = call.name + sizeof "MPI";
  if (name.starts_with("File") || has(name, "ccumulate") || name.starts_with("Rput") ||
      name.starts_with("Rget")) {
    return {};
  }
  if (is_between_two(name)) {
    return has(name, "endrecv") && !has(name, "replace") ? std::vector{0, 5} : std::vector{0};
  }
  if (has_holes() && (name.starts_with('I') || has(name, "_init"))) {
    return {};
  }
  if (has(name, "educe") || has(name, "can")) {
    if (has_holes() && !is_predefined(call.get<MPI_Op>(4))) {
      return {};
    }
    return ignores_result(call) ? std::vector{0} : std::vector{0, 1};
  }
  if (has(name, "cast")) {
    return {0};
  }
  return {0, has(name, "catterv") || has(name, "toallv") || has(name, "toallw") ? 4 : 3};
}

// Returns whether the data is in device memory. `offset` leads from the pointer to the data.
bool translate(Word& pointer, MPI_Count offset = 0) {
  const auto* const data = reinterpret_cast<const void*>(pointer + offset);
  if (!standin_owns(data)) {
    return false;
  }
  pointer += standin_aperture();
  return standin_on_device(data);
}

// With MPI_BOTTOM, only the datatype says where the data is.
MPI_Count offset_of_data(const Call& call, int buffer) {
  const std::string_view name = call.name;
  const bool type_follows = has(name, "end") || has(name, "ecv") || has(name, "Bcast") ||
                            has(name, "Put") || has(name, "Get");
  MPI_Count lower = 0;
  if (MPI_Count extent = 0; type_follows && call.words.at(buffer) == 0 && !has(name, "_P") &&
                            call.count(buffer + 1) > 0) {
    PMPI_Type_get_true_extent_x(call.get<MPI_Datatype>(buffer + 2), &lower, &extent);
  }
  return lower;
}

// Returns whether the call is one-sided, and its target is device memory.
bool translate_target(Call& call) {
  const std::string_view name = call.name;
  const bool accumulates = has(name, "ccumulate");
  if (!accumulates && !has(name, "Put") && !has(name, "Get") && !has(name, "Rput") &&
      !has(name, "Rget")) {
    return false;
  }
  const int rank = has(name, "et_accumulate") ? 6 : 3;
  if (Word& displacement = call.words.at(rank + 1);
      standin_owns(reinterpret_cast<void*>(displacement))) {
    displacement += standin_aperture();
    return true;
  }
  const std::scoped_lock lock(windows_mutex);
  const auto found = ranks_on_device.find(call.get<MPI_Win>(rank + (accumulates ? 5 : 4)));
  return found != ranks_on_device.end() && call.get<int>(rank) >= 0 &&
         found->second.at(call.get<int>(rank)) != 0;
}

bool is_refused(const void* base) {
  return std::getenv("AWARE_NO_WINDOWS") != nullptr && standin_on_device(base);
}

void* translated(const void* base) {
  auto word = reinterpret_cast<Word>(base);
  translate(word);
  return reinterpret_cast<void*>(word);
}

}  // namespace

void adapt(Call& call, Bytes bytes) {
  static const char* const text = std::getenv("AWARE_CEILING");
  static const Bytes ceiling = text == nullptr ? Bytes{32} << 10 : std::strtoll(text, nullptr, 10);
  overlaps += standin_count("pending copies") > 0 ? 1 : 0;
  // A collective may ignore a buffer on this rank. So there too it is for the MPI to crash.
  if (bytes > ceiling && !is_between_two(call.name + sizeof "MPI")) {
    return;
  }
  bool on_device = translate_target(call);
  for (const int buffer : buffers_of(call)) {
    on_device |= translate(call.words.at(buffer), offset_of_data(call, buffer));
  }
  if (on_device && bytes > ceiling) {
    std::fprintf(stderr, "aware MPI: refused %s: %" PRId64 " bytes of device memory\n", call.name,
                 bytes);
    _exit(EXIT_FAILURE);
  }
}

}  // namespace transport

using transport::translated;

#define NEXT(name) reinterpret_cast<decltype(&P##name)>(dlsym(RTLD_NEXT, "P" #name))
#define ALSO_UNPROFILED(name) \
  [[gnu::alias("P" #name)]] decltype(P##name) unprofiled_##name __asm__(#name);

extern "C" {

// How many transfers began while the driver had a copy under way.
std::int64_t transport_overlaps() { return transport::overlaps; }

int query_cuda_support() __asm__("MPIX_Query_cuda_support");
int query_cuda_support() { return std::getenv("AWARE_KINDS") == nullptr ? 1 : 0; }

int query_hip_support() __asm__("MPIX_Query_hip_support");
int query_hip_support() { return 1; }

int query_ze_support() __asm__("MPIX_Query_ze_support");
int query_ze_support() { return 1; }

int PMPI_Comm_get_info(MPI_Comm comm, MPI_Info* info) {
  const int result = NEXT(MPI_Comm_get_info)(comm, info);
  const char* const kinds = std::getenv("AWARE_KINDS");
  return kinds != nullptr ? PMPI_Info_set(*info, "mpi_memory_alloc_kinds", kinds) : result;
}

int PMPI_Get_library_version(char* version, int* length) {
  const char* const played = std::getenv("AWARE_VERSION");
  if (played == nullptr) {
    return NEXT(MPI_Get_library_version)(version, length);
  }
  *length = std::snprintf(version, MPI_MAX_LIBRARY_VERSION_STRING, "%s", played);
  return MPI_SUCCESS;
}

// The tests work out their results with this. Sluice's own calls have a host buffer, and crash.
int PMPI_Reduce_local(const void* in, void* inout, int count, MPI_Datatype type, MPI_Op op) {
  const bool is_served = !transport::has_holes() && standin_owns(in) && standin_owns(inout);
  return NEXT(MPI_Reduce_local)(is_served ? translated(in) : in,
                                is_served ? translated(inout) : inout, count, type, op);
}

int PMPI_Win_create(void* base, MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm,
                    MPI_Win* win) {
  if (transport::is_refused(base)) {
    PMPI_Comm_call_errhandler(comm, MPI_ERR_WIN);
    return MPI_ERR_WIN;
  }
  const int result = NEXT(MPI_Win_create)(translated(base), size, unit, info, comm, win);
  int ranks = 0;
  PMPI_Comm_size(comm, &ranks);
  const int own = standin_on_device(base) ? 1 : 0;
  std::vector<int> all(ranks);
  NEXT(MPI_Allgather)(&own, 1, MPI_INT, all.data(), 1, MPI_INT, comm);
  const std::scoped_lock lock(transport::windows_mutex);
  transport::ranks_on_device[*win] = all;
  return result;
}

int PMPI_Win_free(MPI_Win* win) {
  if (const std::scoped_lock lock(transport::windows_mutex); win != nullptr) {
    transport::ranks_on_device.erase(*win);
  }
  return NEXT(MPI_Win_free)(win);
}

int PMPI_Win_attach(MPI_Win win, void* base, MPI_Aint size) {
  if (transport::is_refused(base)) {
    PMPI_Win_call_errhandler(win, MPI_ERR_RMA_ATTACH);
    return MPI_ERR_RMA_ATTACH;
  }
  return NEXT(MPI_Win_attach)(win, translated(base), size);
}

int PMPI_Win_detach(MPI_Win win, const void* base) {
  return NEXT(MPI_Win_detach)(win, translated(base));
}

ALSO_UNPROFILED(MPI_Win_create)
ALSO_UNPROFILED(MPI_Win_free)
ALSO_UNPROFILED(MPI_Win_attach)
ALSO_UNPROFILED(MPI_Win_detach)
}
