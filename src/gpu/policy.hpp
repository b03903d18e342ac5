// Which calls the MPI can be trusted with device pointers for. When in doubt, Sluice stages.
#pragma once

#include "gpu/driver.hpp"
#include "mpi/call.hpp"
#include "settings/limits.hpp"

namespace sluice::gpu {

// In a host-only call, even a GPU-aware MPI touches the buffer from the CPU.
enum class Path { ordinary, host_only };

// Once the MPI is up, with any of its communicators.
void choose_policy(MPI_Comm comm);

// Says if a GPU setting cannot take effect. Once the job has its name.
void warn_of_idle_settings();

void note_several_hosts();

// Whether it stages the memory of any runtime that is loaded, or of this place.
bool stages(Path path);
bool stages(Path path, const Place& place);

// The CPU may touch managed memory, so within a host any MPI serves a window in it. But a network
// card that knows nothing of the GPU goes on using pages that have moved there.
bool is_beyond_the_mpi(const Place& place);

// As far as can be told at Init.
GpuOutlook outlook();
bool may_meet_device_memory();

// MPICH has a query for each vendor. If all say no, a job that works has only host buffers.
bool mpi_denies_all_gpus();

// Open MPI's one-sided calls take device memory on some transports only, and never accumulate to
// it.
bool has_partial_rma_support();

// Whether the MPI serves a window here in all but accumulates. Staging at the origin is no help.
bool cannot_accumulate_to(Count address);

// The GPU-direct limit of a CUDA-enabled MVAPICH, above which its one-sided calls fail; or kHuge.
Count vendor_rma_limit();

// For one message of this length, which came from host memory if it is above the GPU limit.
inline Path path_for(Count bytes, const Limits& limits) {
  return bytes > limits.gpu_limit ? Path::host_only : Path::ordinary;
}

bool is_builtin(MPI_Op op);

template <class Args>
Path path_of(const Call<Args>& call) {
  constexpr bool kIsFile = requires { call.file; };
  constexpr bool kIsPointToPoint =
      std::is_same_v<Args, args::Send> || std::is_same_v<Args, args::Recv> ||
      std::is_same_v<Args, args::Mrecv> || std::is_same_v<Args, args::Sendrecv> ||
      std::is_same_v<Args, args::SendrecvReplace>;
  bool is_host_only =
      kIsFile || call.exceeds_gpu_limit || (!kIsPointToPoint && call.form != Form::blocking);
  if constexpr (requires { call.op; }) {
    constexpr bool kIsCollective = requires { call.comm; };
    is_host_only = is_host_only || !kIsCollective || !is_builtin(call.op);
  } else if constexpr (std::is_same_v<Args, args::CompareAndSwap>) {
    is_host_only = true;
  }
  return is_host_only ? Path::host_only : Path::ordinary;
}

}  // namespace sluice::gpu
