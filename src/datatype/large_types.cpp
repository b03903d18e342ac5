// The large-count constructors of datatypes.
#include <algorithm>
#include <array>
#include <climits>
#include <optional>

#include "datatype/darray.hpp"
#include "datatype/decode.hpp"
#include "datatype/large_count.hpp"
#include "datatype/size.hpp"
#include "mpi/failure.hpp"

namespace sluice::large_count {
namespace {

template <class Integer>
std::optional<std::vector<Integer>> converted(const MPI_Count* values, Count length) {
  require(length >= 0, MPI_ERR_COUNT);
  require(values != nullptr || length == 0, MPI_ERR_ARG);
  const auto fits = [](MPI_Count value) { return std::in_range<Integer>(value); };
  if (!std::all_of(values, values + length, fits)) return std::nullopt;
  return std::vector<Integer>(values, values + length);
}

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
  if (fit(length)) return run(length);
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

int hand_over(OwnedTypes& owned, MPI_Datatype type, MPI_Datatype* made) {
  *made = owned.release(type);
  return MPI_SUCCESS;
}

int make_strided(const Call<args::TypeVector>& call, Count stride) {
  require(call.length >= 0, MPI_ERR_COUNT);
  OwnedTypes owned;
  MPI_Datatype block = contiguous_type(owned, call.block, call.old);
  return hand_over(owned, strided_type(owned, call.length, stride, block), call.made);
}

// Any list of blocks, with displacements in units of `unit` bytes.
int make_list(const auto& call, Count unit, auto block_length, auto block_type) {
  OwnedTypes owned;
  std::vector<int> lengths;
  std::vector<MPI_Aint> offsets;
  std::vector<MPI_Datatype> types;
  for (Count i = 0; i < call.length; ++i) {
    const Count length = block_length(i);
    lengths.push_back(fit(length) ? narrow(length) : 1);
    offsets.push_back(call.displacements[i] * unit);
    types.push_back(fit(length) ? block_type(i) : contiguous_type(owned, length, block_type(i)));
  }
  return real::Type_create_struct(narrow(call.length), lengths.data(), offsets.data(), types.data(),
                                  call.made);
}

template <class Displacement>
int make_indexed(const Call<args::TypeIndexed>& call, auto constructor) {
  const auto blocks = converted<int>(call.blocks, call.length);
  const auto displacements = converted<Displacement>(call.displacements, call.length);
  if (blocks && displacements) {
    return constructor(narrow(call.length), blocks->data(), displacements->data(), call.old,
                       call.made);
  }
  return make_list(
      call, std::is_same_v<Displacement, int> ? extent_of(call.old) : 1,
      [&](Count i) { return call.blocks[i]; }, [&](Count) { return call.old; });
}

template <class Displacement>
int make_indexed_block(const Call<args::TypeIndexedBlock>& call, auto constructor) {
  const auto displacements = converted<Displacement>(call.displacements, call.length);
  if (fit(call.block) && displacements) {
    return constructor(narrow(call.length), narrow(call.block), displacements->data(), call.old,
                       call.made);
  }
  return make_list(
      call, std::is_same_v<Displacement, int> ? extent_of(call.old) : 1,
      [&](Count) { return call.block; }, [&](Count) { return call.old; });
}

}  // namespace

// In the shape that mpi4py and BigMPI give it on these MPIs, as programs may decode it.
MPI_Datatype contiguous_type(OwnedTypes& owned, Count length, MPI_Datatype old) {
  require(length >= 0, MPI_ERR_COUNT);
  if (fit(length)) return owned.make(real::Type_contiguous, narrow(length), old);
  const Count rest = length % INT_MAX;
  const Count stride = extent_of(old);
  const std::array lengths{1, 1};
  const std::array<MPI_Aint, 2> offsets{0, (length - rest) * stride};
  const std::array types{
      owned.make(real::Type_vector, narrow(length / INT_MAX), INT_MAX, INT_MAX, old),
      owned.make(real::Type_contiguous, narrow(rest), old)};
  MPI_Datatype whole = owned.make(real::Type_create_struct, rest != 0 ? 2 : 1, lengths.data(),
                                  offsets.data(), types.data());
  return unpadded(owned, whole, length, stride, old);
}

int contiguous(Call<args::TypeContiguous> call) {
  if (fit(call.length)) return real::Type_contiguous(narrow(call.length), call.old, call.made);
  OwnedTypes owned;
  return hand_over(owned, contiguous_type(owned, call.length, call.old), call.made);
}

int vector(Call<args::TypeVector> call) {
  if (!fit(call.length, call.block, call.stride)) {
    return make_strided(call, call.stride * extent_of(call.old));
  }
  return real::Type_vector(narrow(call.length), narrow(call.block), narrow(call.stride), call.old,
                           call.made);
}

int hvector(Call<args::TypeVector> call) {
  if (!fit(call.length, call.block)) return make_strided(call, call.stride);
  return real::Type_create_hvector(narrow(call.length), narrow(call.block), call.stride, call.old,
                                   call.made);
}

int indexed(Call<args::TypeIndexed> call) { return make_indexed<int>(call, real::Type_indexed); }

int hindexed(Call<args::TypeIndexed> call) {
  return make_indexed<MPI_Aint>(call, real::Type_create_hindexed);
}

int indexed_block(Call<args::TypeIndexedBlock> call) {
  return make_indexed_block<int>(call, real::Type_create_indexed_block);
}

int hindexed_block(Call<args::TypeIndexedBlock> call) {
  return make_indexed_block<MPI_Aint>(call, real::Type_create_hindexed_block);
}

int structure(Call<args::TypeStruct> call) {
  require(call.length >= 0, MPI_ERR_COUNT);
  require(call.length == 0 || (call.blocks && call.displacements && call.types), MPI_ERR_ARG);
  return make_list(
      call, 1, [&](Count i) { return call.blocks[i]; }, [&](Count i) { return call.types[i]; });
}

int subarray(Call<args::TypeSubarray> call) {
  const auto sizes = converted<int>(call.sizes, call.dimensions);
  const auto subsizes = converted<int>(call.subsizes, call.dimensions);
  const auto starts = converted<int>(call.starts, call.dimensions);
  if (sizes && subsizes && starts) {
    return real::Type_create_subarray(call.dimensions, sizes->data(), subsizes->data(),
                                      starts->data(), call.order, call.old, call.made);
  }
  require(call.order == MPI_ORDER_C || call.order == MPI_ORDER_FORTRAN, MPI_ERR_ARG);
  OwnedTypes owned;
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
  return real::Type_create_resized(type, 0, stride, call.made);
}

int darray(Call<args::TypeDarray> call) {
  if (const auto sizes = converted<int>(call.sizes, call.dimensions)) {
    return real::Type_create_darray(call.processes, call.rank, call.dimensions, sizes->data(),
                                    call.distributions, call.arguments, call.grid, call.order,
                                    call.old, call.made);
  }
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
  OwnedTypes owned;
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
  return real::Type_create_resized(type, 0, stride, call.made);
}

int resized(Call<args::TypeResized> call) {
  return real::Type_create_resized(call.old, call.lower_bound, call.extent, call.made);
}

}  // namespace sluice::large_count
