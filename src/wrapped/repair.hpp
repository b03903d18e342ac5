// Reads the counts and displacements of one call, mending those that wrapped in the caller.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "base/memory_map.hpp"
#include "datatype/decode.hpp"
#include "mpi/call.hpp"

namespace sluice {

class Repair {
 public:
  explicit Repair(const CallInfo& call) : call_name_(call.name) {}

  // A negative count, size or the like is read as unsigned if the user allows it. Otherwise it is
  // explained, and left for the MPI to reject.
  Count natural(const char* noun, Count given, int error);
  Count count(Count given) { return natural("count", given, MPI_ERR_COUNT); }

  [[nodiscard]] bool has_mended() const { return !mended_.empty(); }

  // Notes that the caller has replaced them by their running sum.
  void mends_displacements() { mended_ = "displacements"; }

  // The call's buffers, as they stand after repair.
  void uses(Span span, Access access, const char* name = nullptr);

  // Once a constructor has been mended, the buffers of types above 2 GiB need the guard too.
  static void doubt_large_types() { doubts_large_types_ = true; }
  void uses(MPI_Datatype type);

  // count() and uses() together.
  Count buffer(const void* start, Count given, MPI_Datatype type, Access access);

  // If anything was mended, the size that the caller allocated may have wrapped too. So this throws
  // unless every buffer lies in accessible memory and clear of the others, which is not a proof.
  void approve() const;

  // The whole procedure for a call with one buffer.
  static Count of(const CallInfo& call, const void* start, Count given, MPI_Datatype type,
                  Access access);

 private:
  struct Buffer {
    Span span;
    Access access;
    const char* name;
  };

  [[nodiscard]] Count room_for(const Buffer& buffer) const;

  static inline std::atomic<bool> doubts_large_types_ = false;

  const char* call_name_;
  std::string mended_;
  std::vector<Buffer> buffers_;
};

}  // namespace sluice
