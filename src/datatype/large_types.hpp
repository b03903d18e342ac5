// What a constructor's arguments mean in 64 bits, and a datatype to match that is made of int
// constructors, in shapes that no MPI is known to overflow on.
#pragma once

#include "datatype/size.hpp"
#include "datatype/view.hpp"
#include "mpi/call.hpp"

namespace sluice {

// `length` consecutive items as one uncommitted datatype.
MPI_Datatype contiguous_type(OwnedTypes& owned, Count length, MPI_Datatype old);

Count block_at(const auto& call, [[maybe_unused]] Count index) {
  if constexpr (requires { call.blocks; }) {
    return call.blocks[index];
  } else {
    return call.block;
  }
}

MPI_Datatype type_of_block(const auto& call, [[maybe_unused]] Count index) {
  if constexpr (requires { call.types; }) {
    return call.types[index];
  } else {
    return call.old;
  }
}

inline Count volume_of(const IntArray& sides, int dimensions) {
  Count items = 1;
  for (int i = 0; i < dimensions; ++i) items = product_or_huge(items, sides[i]);
  return items;
}

// The bytes in the datatype; kHuge if a count is negative. No array may be null.
Count true_size(const args::TypeDarray& call);

Count true_size(const auto& call) {
  Count sum = 0;
  if constexpr (requires { call.subsizes; }) {
    sum = volume_of(call.subsizes, call.dimensions);
  } else if constexpr (requires { call.block; }) {
    sum = product_or_huge(call.length, call.block);
  } else if constexpr (requires { call.types; }) {
    for (Count i = 0; i < call.length; ++i) {
      sum = sum_or_huge(sum, bytes_of(call.blocks[i], call.types[i]));
    }
  } else if constexpr (requires { call.blocks; }) {
    for (Count i = 0; i < call.length; ++i) sum = sum_or_huge(sum, call.blocks[i]);
  } else {
    sum = call.length;
  }
  if constexpr (requires { call.old; }) {
    return sum != kHuge ? bytes_of(sum, call.old) : kHuge;
  } else {
    return sum;
  }
}

// No count may be negative.
MPI_Datatype build(OwnedTypes& owned, const args::TypeContiguous& call);
MPI_Datatype build(OwnedTypes& owned, const args::TypeVector& call);
MPI_Datatype build(OwnedTypes& owned, const args::TypeHvector& call);
MPI_Datatype build(OwnedTypes& owned, const args::TypeIndexed& call);
MPI_Datatype build(OwnedTypes& owned, const args::TypeHindexed& call);
MPI_Datatype build(OwnedTypes& owned, const args::TypeIndexedBlock& call);
MPI_Datatype build(OwnedTypes& owned, const args::TypeHindexedBlock& call);
MPI_Datatype build(OwnedTypes& owned, const args::TypeStruct& call);
MPI_Datatype build(OwnedTypes& owned, const args::TypeSubarray& call);
MPI_Datatype build(OwnedTypes& owned, const args::TypeDarray& call);

}  // namespace sluice
