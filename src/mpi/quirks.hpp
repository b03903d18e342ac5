// Every fault or habit of a particular MPI that Sluice works round. A row gives the fault, where it
// was seen, and the MPIs on which the workaround is on. That may be more of them: descendants
// whose age cannot be told, or `any` if the workaround costs nothing.
//
// To drop an MPI, delete the rows that only it needs; the compiler then shows the code to delete.
#pragma once

#include "mpi/library.hpp"

namespace sluice::quirk {

// True in a condition if this process's MPI has it.
template <auto Applies>
struct Quirk {
  // NOLINTNEXTLINE(google-explicit-constructor): it stands for a bool.
  operator bool() const {
    static const bool applies = Applies(library());
    return applies;
  }
};

constexpr bool any(const Library& /*mpi*/) { return true; }
constexpr bool open_mpi_family(const Library& mpi) { return mpi.is_open_mpi; }
constexpr bool mpich_family(const Library& mpi) { return !mpi.is_open_mpi; }

constexpr bool before(const Library& mpi, Vendor vendor, Release release) {
  return mpi.vendor == vendor && mpi.release < release;
}

constexpr bool since(const Library& mpi, Vendor vendor, Release release) {
  return mpi.vendor == vendor && mpi.release >= release;
}

using enum Vendor;

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared.
#define SLUICE_QUIRK(name, condition)                                 \
  inline bool name##Applies(const Library& mpi) { return condition; } \
  inline constexpr Quirk<name##Applies> name
// NOLINTEND(bugprone-macro-parentheses)

// Progress and requests

// A test that finds some request complete does not poll the network.
SLUICE_QUIRK(kTestSkipsPolling, open_mpi_family(mpi));
// osc/ucx calls no progress hook while it waits, and osc/sm none in a flush or sync.
SLUICE_QUIRK(kWindowsSkipHooks, open_mpi_family(mpi));
// An MTL's blocking send calls no progress hook.
SLUICE_QUIRK(kSendSkipsHooks, open_mpi_family(mpi) && uses_mtl());
// Over libfabric, Open MPI 4 never completes a synchronous send that is received with Mrecv.
SLUICE_QUIRK(kMrecvForgetsAck, before(mpi, open_mpi, {5, 0}) && uses_mtl());
// Only MPICH's ch3 device cancels a send to another rank. Its ch4 cancels those to the rank itself.
SLUICE_QUIRK(kCancelsSends, mpi.has_ch3);
SLUICE_QUIRK(kCancelsSendsToSelf, mpich_family(mpi));
// Up to MPICH 3.2, file calls hold the MPI's global lock while they call Sluice.
SLUICE_QUIRK(kCallsBackWithItsLock, mpi.has_one_lock);
// MPICH holds its global lock while it frees or cancels a generalized request. From 4.1 on it has
// none.
SLUICE_QUIRK(kFreesRequestsWithItsLock,
             mpich_family(mpi) && !(since(mpi, mpich, {4, 1}) && !mpi.has_ch3));
// Hooks and locking end before Finalize runs the attribute callbacks.
SLUICE_QUIRK(kEndsThreadsEarly, mpich_family(mpi));
// Over UCX's TCP, Finalize hangs if one rank closes its connections while another still polls.
SLUICE_QUIRK(kRacesInFinalize, mpi.has_ucx);
// From MPICH 5 on, a call returns success once an error handler of the program's has run.
SLUICE_QUIRK(kHandlersSwallowErrors, mpich_family(mpi) && !before(mpi, mpich, {4, 1}));
// MPICH 4.0 and Intel MPI take the error of a request to the world's handler, whatever its own.
SLUICE_QUIRK(kRequestErrorsGoToWorld, mpich_family(mpi));
// Waitall and its kin give an error handler the first request's error, not MPI_ERR_IN_STATUS.
SLUICE_QUIRK(kHandlerGetsFirstError, open_mpi_family(mpi));
// MPICH's ch4 device has 262,144 requests, and crashes or aborts on the next.
SLUICE_QUIRK(kHasFewRequests, mpich_family(mpi) && !mpi.has_ch3);
// MPICH 4.0 starts no transport for a lone process in a session, and crashes if it is then polled.
SLUICE_QUIRK(kLoneSessionHasNoTransport, any(mpi));
// MPICH 4.0's Testall fails on partitioned and some persistent requests that Test and Waitall take.
SLUICE_QUIRK(kTestallRejectsPersistent, any(mpi));
// Open MPI's Request_get_status leaves the error field of a null request's status as it was.
SLUICE_QUIRK(kLeavesNullStatus, any(mpi));
// From Open MPI 5 on, the Fortran bindings of v- and w-collectives write behind the request, where
// only one with a schedule has room. The real call may have none once its large pieces are out.
SLUICE_QUIRK(kWritesIntoRequests, open_mpi_family(mpi));

// Datatypes

// Once a process has had 512 datatypes at a time, MPICH 4.0 hands out handles that it misreads as
// element sizes, and drops the last bytes of the program's own contiguous types.
SLUICE_QUIRK(kMisreadsTypeHandles, since(mpi, mpich, {4, 0}) && before(mpi, mpich, {4, 1}));
// If a request holds a freed type, MPICH deletes its attributes inside the progress loop, and lets
// go of its lock there to do so.
SLUICE_QUIRK(kDeletesAttributesInProgress, any(mpi));

// Collectives

// Open MPI crashes on a null buffer, where MPICH gives an error.
SLUICE_QUIRK(kTakesNullBuffers, open_mpi_family(mpi));
// MPICH 5 overruns a reduction's temporaries if the type's data starts below its origin.
SLUICE_QUIRK(kOverrunsBelowOrigin, any(mpi));
// MPICH 4.0 never lets go of the datatype of an empty persistent collective. The cure, another
// type, would break Open MPI, whose v-forms between groups use one rank's type for all.
SLUICE_QUIRK(kKeepsTypeOfEmptyPlan, since(mpi, mpich, {4, 0}) && before(mpi, mpich, {4, 1}));
// MVAPICH 4 aborts on a short vector if the op does not commute.
SLUICE_QUIRK(kNeedsCommutingOps, any(mpi));
// In an in-place all-to-all, Open MPI 3.1 forgets a type's offset if the last count is zero.
SLUICE_QUIRK(kForgetsOffsetInPlace, open_mpi_family(mpi));
// Open MPI 4 does not number a nonblocking in-place all-to-all that has no data at all, and the
// rank's later collectives then never meet those of the others.
SLUICE_QUIRK(kSkipsEmptyAlltoall, any(mpi));

// One-sided calls

// osc/rdma cuts a Get_accumulate with a derived type into runs of 4 KiB. It does a run of up to 32
// elements with network atomics, and then drops what it fetched.
SLUICE_QUIRK(kDropsShortFetches, open_mpi_family(mpi));
// osc/pt2pt overruns its heap in a Get_accumulate above 4 KiB whose target type has an offset.
SLUICE_QUIRK(kOverrunsLongFetches, open_mpi_family(mpi));
// Over an MTL, osc/pt2pt ignores the offset of a contiguous target type when it fetches, and
// returns other data with success (open-mpi/ompi#11751).
SLUICE_QUIRK(kFetchIgnoresOffset, before(mpi, open_mpi, {4, 1, 6}) && uses_mtl());
// MPICH 4.0 leaves a contiguous Put or Get to UCX, whose flush misses one that is queued behind
// strided ones.
SLUICE_QUIRK(kFlushMissesContiguous, mpich_family(mpi));
// In a process with many datatypes, MPICH 4.0's Get_accumulate aborts on a target type that is
// derived but contiguous.
SLUICE_QUIRK(kAbortsOnContiguousFetch, mpich_family(mpi));
// The ch3 device expands a struct of unlike types to a list of all its runs, and overruns a buffer
// if a target type has thousands of those.
SLUICE_QUIRK(kExpandsStructs, mpi.has_ch3);

// Files

// ROMIO's requests advance only when tested, and then start collectives, which match only if all
// ranks advance the same request. Open MPI drives its copy from the progress loop.
SLUICE_QUIRK(kFileRequestsNeedTests, mpich_family(mpi));
// An old ROMIO takes no lock to write a contiguous buffer into one block of a view. A neighbour
// that writes across that block then puts the old bytes back.
SLUICE_QUIRK(kSkipsFileLock, before(mpi, mpich, {3, 4}) || before(mpi, mvapich, {3, 0}) ||
                                 before(mpi, open_mpi, {4, 1}));
// Before MPICH 4.2, ROMIO keeps the number of etypes in a filetype in an int, to find an explicit
// offset. The other MPIs have copies of unknown age.
SLUICE_QUIRK(kCountsEtypesInInt, !since(mpi, mpich, {4, 2}));
// Up to Open MPI 4.0.2, OMPIO keeps the byte that an explicit offset has in its filetype in an int.
SLUICE_QUIRK(kCountsFiletypeBytesInInt, before(mpi, open_mpi, {4, 1}));
// OMPIO tells the shared position in etypes, but sets it in bytes.
SLUICE_QUIRK(kSeeksSharedInBytes, before(mpi, open_mpi, {4, 0}));
// Up to Open MPI 5.0 at least, OMPIO advances the shared pointer by an int.
SLUICE_QUIRK(kAdvancesSharedByInt, open_mpi_family(mpi));
// OMPIO's sharedfp/individual keeps no pointer. It merges the ranks' writes by their times.
SLUICE_QUIRK(kMayLackSharedPointer, open_mpi_family(mpi));
// OMPIO returns from a blocking collective write while an aggregator still holds the data.
SLUICE_QUIRK(kWritesLate, open_mpi_family(mpi));

// GPU memory

// The CUDA query answers for the build, even when CUDA is switched off.
SLUICE_QUIRK(kCudaQueryIgnoresSwitch, before(mpi, open_mpi, {5, 0}));
// One-sided calls take device memory on some transports only, and never accumulate to it.
SLUICE_QUIRK(kPartialDeviceRma, mpi.vendor == open_mpi);

#undef SLUICE_QUIRK

}  // namespace sluice::quirk
