#include "datatype/large_types.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <map>

#include "datatype/darray.hpp"
#include "datatype/decode.hpp"
#include "mpi/failure.hpp"

namespace sluice {
namespace {

// A struct may be padded, which the constructor of `length` items that it stands for is not.
MPI_Datatype unpadded(OwnedTypes& owned, MPI_Datatype whole, Count length, Count stride,
                      MPI_Datatype item) {
  const auto bounds_of = [](MPI_Datatype type) {
    std::pair<MPI_Count, MPI_Count> bounds;
    check(real::Type_get_extent_x(type, &bounds.first, &bounds.second));
    return bounds;
  };
  auto [lower_bound, extent] = bounds_of(item);
  const Count reach = (length - 1) * stride;
  lower_bound += std::min<Count>(reach, 0);
  extent += std::abs(reach);
  if (bounds_of(whole) == std::pair(lower_bound, extent)) return whole;
  return owned.make(real::Type_create_resized, whole, lower_bound, extent);
}

// `length` items `stride` bytes apart, as whole groups and a remainder.
MPI_Datatype strided_type(OwnedTypes& owned, Count length, Count stride, MPI_Datatype item) {
  const auto run = [&](Count items) {
    return owned.make(real::Type_create_hvector, narrow(items), 1, stride, item);
  };
  if (length <= INT_MAX) return run(length);
  constexpr Count kGroup = Count{1} << 30;
  const Count rest = length % kGroup;
  const std::array lengths{1, 1};
  const std::array<MPI_Aint, 2> offsets{0, (length - rest) * stride};
  const std::array types{strided_type(owned, length / kGroup, kGroup * stride, run(kGroup)),
                         run(rest)};
  MPI_Datatype whole = owned.make(real::Type_create_struct, rest != 0 ? 2 : 1, lengths.data(),
                                  offsets.data(), types.data());
  return unpadded(owned, whole, length, stride, item);
}

MPI_Datatype build_strided(OwnedTypes& owned, const auto& call, Count stride) {
  return strided_type(owned, call.length, stride, contiguous_type(owned, call.block, call.old));
}

// An MPI merges neighbours of one type, so every other block gets a copy of its own.
MPI_Datatype build_list(OwnedTypes& owned, const auto& call, const IntArray& places, Count unit) {
  std::vector<int> lengths;
  std::vector<MPI_Aint> offsets;
  std::vector<MPI_Datatype> types;
  std::map<MPI_Datatype, MPI_Datatype> copies;
  for (Count i = 0; i < call.length; ++i) {
    Count length = block_at(call, i);
    MPI_Datatype type = type_of_block(call, i);
    if (length == 0) continue;
    if (length > INT_MAX) {
      type = contiguous_type(owned, std::exchange(length, 1), type);
    } else if (!types.empty() && types.back() == type) {
      if (!copies.contains(type)) copies[type] = owned.make(real::Type_contiguous, 1, type);
      type = copies[type];
    }
    lengths.push_back(narrow(length));
    offsets.push_back(places[i] * unit);
    types.push_back(type);
  }
  if (types.empty()) return owned.make(real::Type_contiguous, 0, MPI_BYTE);
  return owned.make(real::Type_create_struct, narrow(std::ssize(types)), lengths.data(),
                    offsets.data(), types.data());
}

}  // namespace

// In the shape that mpi4py and BigMPI give it, as programs may decode it, if the MPI can size that.
MPI_Datatype contiguous_type(OwnedTypes& owned, Count length, MPI_Datatype old) {
  require(length >= 0, MPI_ERR_COUNT);
  if (length <= INT_MAX) return owned.make(real::Type_contiguous, narrow(length), old);
  const Count rest = length % INT_MAX;
  const Count stride = extent_of(old);
  const std::array lengths{1, 1};
  const std::array<MPI_Aint, 2> offsets{0, (length - rest) * stride};
  const std::array types{
      owned.make(real::Type_vector, narrow(length / INT_MAX), INT_MAX, INT_MAX, old),
      owned.make(real::Type_contiguous, narrow(rest), old)};
  MPI_Datatype whole = owned.make(real::Type_create_struct, rest != 0 ? 2 : 1, lengths.data(),
                                  offsets.data(), types.data());
  if (size_of(whole) != bytes_of(length, old)) return strided_type(owned, length, stride, old);
  return unpadded(owned, whole, length, stride, old);
}

Count true_size(const args::TypeDarray& call) {
  Count items = 1;
  for (const Deal& deal : deals_for(call.rank, call.dimensions, call.sizes, call.distributions,
                                    call.arguments, call.grid)) {
    items = product_or_huge(items, deal.cycles * deal.length + deal.rest);
  }
  return bytes_of(items, call.old);
}

MPI_Datatype build(OwnedTypes& owned, const args::TypeContiguous& call) {
  return contiguous_type(owned, call.length, call.old);
}

MPI_Datatype build(OwnedTypes& owned, const args::TypeVector& call) {
  return build_strided(owned, call, call.stride * extent_of(call.old));
}

MPI_Datatype build(OwnedTypes& owned, const args::TypeHvector& call) {
  return build_strided(owned, call, call.byte_stride);
}

MPI_Datatype build(OwnedTypes& owned, const args::TypeIndexed& call) {
  return build_list(owned, call, call.displacements, extent_of(call.old));
}

MPI_Datatype build(OwnedTypes& owned, const args::TypeHindexed& call) {
  return build_list(owned, call, call.offsets, 1);
}

MPI_Datatype build(OwnedTypes& owned, const args::TypeIndexedBlock& call) {
  return build_list(owned, call, call.displacements, extent_of(call.old));
}

MPI_Datatype build(OwnedTypes& owned, const args::TypeHindexedBlock& call) {
  return build_list(owned, call, call.offsets, 1);
}

MPI_Datatype build(OwnedTypes& owned, const args::TypeStruct& call) {
  return build_list(owned, call, call.offsets, 1);
}

MPI_Datatype build(OwnedTypes& owned, const args::TypeSubarray& call) {
  require(call.order == MPI_ORDER_C || call.order == MPI_ORDER_FORTRAN, MPI_ERR_ARG);
  MPI_Datatype type = call.old;
  Count stride = extent_of(call.old);
  MPI_Aint offset = 0;
  for (int step = 0; step < call.dimensions; ++step) {
    const int i = call.order == MPI_ORDER_C ? call.dimensions - 1 - step : step;
    require(sum_or_huge(call.starts[i], call.subsizes[i]) <= call.sizes[i], MPI_ERR_ARG);
    type = strided_type(owned, call.subsizes[i], stride, type);
    offset += call.starts[i] * stride;
    stride *= call.sizes[i];
  }
  type = owned.make(real::Type_create_hindexed_block, 1, 1, &offset, type);
  return owned.make(real::Type_create_resized, type, 0, stride);
}

MPI_Datatype build(OwnedTypes& owned, const args::TypeDarray& call) {
  require(call.order == MPI_ORDER_C || call.order == MPI_ORDER_FORTRAN, MPI_ERR_ARG);
  require(call.rank >= 0 && call.rank < call.processes, MPI_ERR_RANK);
  for (int i = 0; i < call.dimensions; ++i) {
    const bool has_length = call.distributions[i] != MPI_DISTRIBUTE_NONE &&
                            call.arguments[i] != MPI_DISTRIBUTE_DFLT_DARG;
    require(call.sizes[i] > 0 && call.grid[i] > 0 && (!has_length || call.arguments[i] > 0),
            MPI_ERR_ARG);
  }
  const auto deals = deals_for(call.rank, call.dimensions, call.sizes, call.distributions,
                               call.arguments, call.grid);
  MPI_Datatype type = call.old;
  Count stride = extent_of(call.old);
  for (int step = 0; step < call.dimensions; ++step) {
    const int i = call.order == MPI_ORDER_C ? call.dimensions - 1 - step : step;
    const auto [first, cycles, length, period, rest] = deals[i];
    const std::array lengths{1, 1};
    const std::array<MPI_Aint, 2> offsets{first * stride, (first + cycles * period) * stride};
    const std::array types{
        strided_type(owned, cycles, period * stride, strided_type(owned, length, stride, type)),
        strided_type(owned, rest, stride, type)};
    type = owned.make(real::Type_create_struct, 2, lengths.data(), offsets.data(), types.data());
    stride *= call.sizes[i];
  }
  return owned.make(real::Type_create_resized, type, 0, stride);
}

}  // namespace sluice
