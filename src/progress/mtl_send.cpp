#include "progress/mtl_send.hpp"

#include <cstddef>

#include "base/link.hpp"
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

bool needs_progress(std::size_t count, void* type, int mode) {
  // Finalize may send after the hook is gone, when it allows no call such as Type_size.
  if (!has_async_progress) return false;
  return is_busy || (work_may_come_unasked() && may_wait_for_receiver(count, type, mode));
}

int send_with_progress(const void* buffer, std::size_t count, void* type, int dest, int tag,
                       int mode, void* comm) {
  if (!needs_progress(count, type, mode)) {
    return own_send(buffer, count, type, dest, tag, mode, comm);
  }
  void* request = nullptr;
  const int error = own_isend(buffer, count, type, dest, tag, mode, comm, &request);
  return error != MPI_SUCCESS ? error : own_wait(&request, nullptr);
}

}  // namespace

void keep_progress_in_mtl_sends() {
  auto* const pml = static_cast<void**>(sluice_mpi_object("mca_pml"));
  auto* const requests = static_cast<void**>(sluice_mpi_object("ompi_request_functions"));
  if (pml == nullptr || requests == nullptr) return;
  void*& send = pml[isend_slot() + 1];
  void* const replacement = reinterpret_cast<void*>(send_with_progress);
  if (send == replacement) return;
  own_isend = reinterpret_cast<Isend*>(pml[isend_slot()]);
  own_wait = reinterpret_cast<Wait*>(requests[kWaitSlot]);
  type_size = reinterpret_cast<TypeSize*>(sluice_mpi_function("PMPI_Type_size_x"));
  own_send = reinterpret_cast<Send*>(send);
  send = replacement;
}

}  // namespace sluice
