#include "progress/mtl_send.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstddef>

#include "base/link.hpp"
#include "log/say.hpp"
#include "mpi/library.hpp"
#include "progress/async.hpp"

namespace sluice {
namespace {

// From ompi/mca/pml/pml.h and ompi/request/request.h. Handles are Open MPI's own in any ABI.
using Send = int(const void* buffer, std::size_t count, void* type, int dest, int tag, int mode,
                 void* comm);
using Isend = int(const void* buffer, std::size_t count, void* type, int dest, int tag, int mode,
                  void* comm, void** request);
using Wait = int(void** request, void* status);
using TypeSize = int(void* type, Count* size);

constexpr int kSynchronousMode = 0;
constexpr int kWaitSlot = 4;
int isend_slot() { return library().release.major < 5 ? 10 : 11; }

void** patched_slot = nullptr;
Send* own_send = nullptr;
Isend* own_isend = nullptr;
Wait* own_wait = nullptr;
TypeSize* type_size = nullptr;

// A short send does not, and is faster in its blocking form, which needs no completion.
bool may_wait_for_receiver(std::size_t count, void* type, int mode) {
  constexpr std::size_t kSurelyEager = 1024;
  Count size = 0;
  return mode == kSynchronousMode ||
         (type_size(type, &size) == MPI_SUCCESS && count * size > kSurelyEager);
}

int send_with_progress(const void* buffer, std::size_t count, void* type, int dest, int tag,
                       int mode, void* comm) {
  if (!is_busy && !may_wait_for_receiver(count, type, mode)) {
    return own_send(buffer, count, type, dest, tag, mode, comm);
  }
  void* request = nullptr;
  const int error = own_isend(buffer, count, type, dest, tag, mode, comm, &request);
  return error != MPI_SUCCESS ? error : own_wait(&request, nullptr);
}

const void* library_of(const void* address) {
  Dl_info found{};
  return dladdr(address, &found) != 0 ? found.dli_fbase : nullptr;
}

// The calls that move messages stand in a row, from irecv_init to dump, and plain numbers follow.
bool has_known_layout(void* const* pml, void* const* requests) {
  if (library().release.major > 6) return false;
  if (pml == nullptr || requests == nullptr || library_of(requests[kWaitSlot]) == nullptr) {
    return false;
  }
  void* const* const first = pml + isend_slot() - 4;
  void* const* const last = pml + isend_slot() + 10;
  const void* const component = library_of(*first);
  return component != nullptr && library_of(*last) == nullptr &&
         std::all_of(first, last, [&](const void* call) { return library_of(call) == component; });
}

// Null if the table is not as Sluice knows it.
void** find_send_slot() {
  auto* const pml = static_cast<void**>(sluice_mpi_object("mca_pml"));
  auto* const requests = static_cast<void**>(sluice_mpi_object("ompi_request_functions"));
  if (!has_known_layout(pml, requests)) return nullptr;
  own_wait = reinterpret_cast<Wait*>(requests[kWaitSlot]);
  type_size = reinterpret_cast<TypeSize*>(sluice_mpi_function("PMPI_Type_size_x"));
  return pml + isend_slot() + 1;
}

}  // namespace

void keep_progress_in_mtl_sends(bool is_needed) {
  if (is_needed == (patched_slot != nullptr)) return;
  if (!is_needed) {
    *std::exchange(patched_slot, nullptr) = reinterpret_cast<void*>(own_send);
    return;
  }
  static void** const send = find_send_slot();
  if (send == nullptr) {
    if (!is_busy) return;
    return warn_once("unknown PML",
                     "split messages stand still while this Open MPI blocks in a send, as Sluice "
                     "does not know its PML. If the job hangs, add --mca pml ob1.");
  }
  own_isend = reinterpret_cast<Isend*>(send[-1]);
  own_send = reinterpret_cast<Send*>(*send);
  *(patched_slot = send) = reinterpret_cast<void*>(send_with_progress);
}

}  // namespace sluice
