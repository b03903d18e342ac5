#include "wrapped/repair.hpp"

#include <climits>

#include "datatype/size.hpp"
#include "gpu/cuda.hpp"
#include "gpu/driver.hpp"
#include "log/log.hpp"
#include "log/say.hpp"
#include "mpi/failure.hpp"
#include "settings/settings.hpp"
#include "wrapped/displacements.hpp"

namespace sluice {

Count Repair::count(Count given) {
  if (given >= 0) return given;
  const bool could_have_wrapped = given >= INT_MIN;
  if (could_have_wrapped && settings().unwrap == Settings::Unwrap::all) {
    mended_ = "a count";
    return given + kIntRange;
  }
  say_once(call_name_, "negative count",
           text("negative count ", given, ". ",
                could_have_wrapped
                    ? text("If ", given + kIntRange,
                           " was meant and wrapped in an int, set SLUICE_UNWRAP=all to read it so, "
                           "or pass a 64-bit count to the call's _c form.")
                    : "It is too low to have wrapped in an int: check how it is computed."),
           Detail::backtrace);
  throw Unsplittable{MPI_ERR_COUNT};
}

void Repair::uses(Span span, Access access) {
  if (span.last > span.first) buffers_.push_back({span, access});
}

Count Repair::buffer(const void* start, Count given, MPI_Datatype type, Access access) {
  const Count length = count(given);
  require(bytes_of(length, type) != kHuge, MPI_ERR_COUNT);
  uses(span_of(address_of(start), length, type), access);
  return length;
}

Count Repair::room_for(const Buffer& buffer) const {
  const Count start = buffer.span.first;
  Count end = gpu::is_device_address(start) ? gpu::locate(start).range.last
                                            : furthest_end(start, buffer.access);
  for (const Buffer& other : buffers_) {
    if (&other != &buffer && other.span.first >= start) {
      end = std::min(end, other.span.first);
    }
  }
  return end - start;
}

void Repair::approve() const {
  if (mended_ == nullptr) return;
  for (const Buffer& buffer : buffers_) {
    const Count needed = buffer.span.last - buffer.span.first;
    const Count room = room_for(buffer);
    if (room >= needed) continue;
    throw Failure{
        MPI_ERR_BUFFER,
        text(mended_, " wrapped past 2^31, and the ",
             buffer.access == Access::write ? "receive" : "send",
             " buffer is too small for what was meant: it needs ", needed,
             " bytes and has at most ", room,
             ".\nIts size probably wrapped too: compute it in 64 bits. With mpi4py 3, start the "
             "job through `sluice`, or upgrade to mpi4py 4.")};
  }
  tally(call_name_, {.repaired = 1});
  warn_once("repair", text(call_name_, ": repaired ", mended_,
                           " that wrapped past 2^31. Use 64-bit integers and the call's _c form."));
}

Count Repair::of(const CallInfo& call, const void* start, Count given, MPI_Datatype type,
                 Access access) {
  if (given >= 0) return given;
  Repair repair(call);
  const Count length = repair.buffer(start, given, type, access);
  repair.approve();
  return length;
}

}  // namespace sluice
