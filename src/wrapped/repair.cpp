#include "wrapped/repair.hpp"

#include <climits>

#include "datatype/size.hpp"
#include "gpu/driver.hpp"
#include "log/log.hpp"
#include "log/say.hpp"
#include "mpi/failure.hpp"
#include "settings/limits.hpp"
#include "wrapped/displacements.hpp"

namespace sluice {

namespace {

std::string advice_on(Count negative, bool is_allowed) {
  if (negative == MPI_UNDEFINED) {
    return "That is MPI_UNDEFINED, which MPI_Get_count, MPI_Type_size and MPI_Pack_size give for "
           "what overflows an int. Use their _c forms.";
  }
  if (negative < INT_MIN)
    return "It is too low to have wrapped in an int: check how it is computed.";
  if (is_allowed)
    return text("Without SLUICE_CHECK, Sluice would repair it to ", negative + kIntRange, ".");
  return text(
      "If ", negative + kIntRange,
      " was meant and wrapped in an int, set SLUICE_UNWRAP=all to read it so, or keep it in "
      "64 bits, with the call's _c form if it takes an int.");
}

}  // namespace

Count Repair::natural(const char* noun, Count given, int error) {
  if (given >= 0) return given;
  const bool is_allowed = settings().unwrap == Settings::Unwrap::all;
  if (is_allowed && given >= INT_MIN && given != MPI_UNDEFINED && !only_checks) {
    mended_ = text("a ", noun);
    return given + kIntRange;
  }
  say_once(call_name_, "negative",
           text("negative ", noun, " ", given, ". ", advice_on(given, is_allowed)),
           Detail::backtrace);
  throw Unsplittable{error};
}

void Repair::uses(Span span, Access access, const char* name) {
  if (name == nullptr) name = access == Access::write ? "receive buffer" : "send buffer";
  if (span.last > span.first) buffers_.push_back({span, access, name});
}

void Repair::uses(MPI_Datatype type) {
  if (doubts_large_types_ && size_of(type) > INT_MAX) mended_ = "a datatype's count";
}

Count Repair::buffer(const void* start, Count given, MPI_Datatype type, Access access) {
  const Count length = count(given);
  require(bytes_of(length, type) != kHuge, MPI_ERR_COUNT);
  uses(type);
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
  if (!has_mended()) return;
  for (const Buffer& buffer : buffers_) {
    const Count needed = buffer.span.last - buffer.span.first;
    const Count room = room_for(buffer);
    if (room >= needed) continue;
    throw Failure{
        MPI_ERR_BUFFER,
        text(mended_, " wrapped past 2^31, and the ", buffer.name,
             " is too small for what was meant: it needs ", needed, " bytes and has at most ", room,
             ".\nIts size probably wrapped too: compute it in 64 bits. With mpi4py 3, start the "
             "job through `sluice`, or upgrade to mpi4py 4.")};
  }
  tally(call_name_, {.repaired = 1});
  warn_once("repair", text(call_name_, ": repaired ", mended_,
                           " that wrapped past 2^31. Use 64-bit integers and the call's _c form."));
}

Count Repair::of(const CallInfo& call, const void* start, Count given, MPI_Datatype type,
                 Access access) {
  if (given >= 0 && !(doubts_large_types_ && size_of(type) > INT_MAX)) return given;
  Repair repair(call);
  const Count length = repair.buffer(start, given, type, access);
  repair.approve();
  return length;
}

}  // namespace sluice
