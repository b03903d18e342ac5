#include "datatype/size.hpp"

namespace sluice {

constinit BasicSizes::Table BasicSizes::table_{};

void BasicSizes::learn() {
  // The commonest come last, to win any collision.
  for (MPI_Datatype type : {MPI_PACKED,
                            MPI_SHORT,
                            MPI_C_BOOL,
                            MPI_DOUBLE_INT,
                            MPI_INT8_T,
                            MPI_UINT8_T,
                            MPI_LOGICAL,
                            MPI_CHARACTER,
                            MPI_COMPLEX,
                            MPI_DOUBLE_COMPLEX,
                            MPI_C_FLOAT_COMPLEX,
                            MPI_C_DOUBLE_COMPLEX,
                            MPI_INTEGER8,
                            MPI_REAL8,
                            MPI_UNSIGNED_CHAR,
                            MPI_UNSIGNED,
                            MPI_UNSIGNED_LONG,
                            MPI_UNSIGNED_LONG_LONG,
                            MPI_INT32_T,
                            MPI_UINT32_T,
                            MPI_INT64_T,
                            MPI_UINT64_T,
                            MPI_INTEGER,
                            MPI_REAL,
                            MPI_DOUBLE_PRECISION,
                            MPI_LONG_LONG,
                            MPI_LONG,
                            MPI_FLOAT,
                            MPI_CHAR,
                            MPI_INT,
                            MPI_BYTE,
                            MPI_DOUBLE}) {
    // An MPI built without Fortran leaves that language's types null or empty.
    if (const Count size = size_of(type); size > 0) {
      table_.types[slot_of<kBits>(type)] = type;
      table_.sizes[slot_of<kBits>(type)] = static_cast<std::int32_t>(size);
    }
  }
}

void BasicSizes::set_fast_bound(Count bytes) {
  table_.bound = bytes;
  for (std::size_t slot = 0; slot < table_.sizes.size(); ++slot) {
    if (const Count size = table_.sizes[slot]; size > 0)
      table_.least_large_counts[slot] = divide_up(bytes, size);
  }
}

Count size_of(MPI_Datatype type) {
  if (const Count known = BasicSizes::of(type); known >= 0) return known;
  MPI_Count size = 0;
  if (looks_valid(type, MPI_DATATYPE_NULL)) real::Type_size_x(type, &size);
  return size;
}

}  // namespace sluice
