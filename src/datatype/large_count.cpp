#include "datatype/large_count.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <optional>

#include "datatype/decode.hpp"
#include "datatype/size.hpp"
#include "mpi/failure.hpp"
#include "mpi/status.hpp"

namespace sluice::large_count {
namespace {

// Split buffered sends use none of the attached buffer, so the MPI gets only what an int can say.
Count attached_beyond_int = 0;

bool fit(auto... values) { return (std::in_range<int>(values) && ...); }

template <class Integer>
std::optional<std::vector<Integer>> converted(const MPI_Count* values, Count length) {
  require(length >= 0, MPI_ERR_COUNT);
  require(values != nullptr || length == 0, MPI_ERR_ARG);
  const auto fits = [](MPI_Count value) { return std::in_range<Integer>(value); };
  if (!std::all_of(values, values + length, fits)) return std::nullopt;
  return std::vector<Integer>(values, values + length);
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
  // A struct may be padded, which the constructor that it stands for is not.
  MPI_Count lower_bound = 0;
  MPI_Count extent = 0;
  check(real::Type_get_extent_x(item, &lower_bound, &extent));
  const Count reach = (length - 1) * stride;
  return owned.make(real::Type_create_resized, whole, lower_bound + std::min<Count>(reach, 0),
                    extent + std::abs(reach));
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

// Has `small` pack or unpack when everything fits an int, and `large` otherwise. With one data
// representation the MPI's packed form is the plain stream, so the two can be mixed.
int move_packed(const auto& call, auto small, auto large) {
  require(call.position != nullptr && *call.position >= 0, MPI_ERR_ARG);
  char* const next = static_cast<char*>(call.packed) + *call.position;
  const Count room = call.room - *call.position;
  const Count bytes = bytes_of(call.length, call.type);
  if (fit(bytes, call.length)) {
    int moved = 0;
    const int result = small(next, saturate<int>(room), &moved);
    *call.position += moved;
    return result;
  }
  const Block data = layout_of(call.buf, call.length, call.type);
  require(bytes <= room, MPI_ERR_TRUNCATE);
  large(next, data);
  *call.position += bytes;
  return MPI_SUCCESS;
}

}  // namespace

MPI_Datatype contiguous_type(OwnedTypes& owned, Count length, MPI_Datatype old) {
  require(length >= 0, MPI_ERR_COUNT);
  return fit(length) ? owned.make(real::Type_contiguous, narrow(length), old)
                     : strided_type(owned, length, extent_of(old), old);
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

int resized(Call<args::TypeResized> call) {
  return real::Type_create_resized(call.old, call.lower_bound, call.extent, call.made);
}

int size(Call<args::TypeSize> call) { return real::Type_size_x(call.type, call.size); }

int extent(Call<args::TypeExtent> call) {
  return real::Type_get_extent_x(call.type, call.lower_bound, call.extent);
}

int true_extent(Call<args::TypeExtent> call) {
  return real::Type_get_true_extent_x(call.type, call.lower_bound, call.extent);
}

int count(Call<args::GetCount> call) {
  require(call.result != nullptr && call.number != nullptr, MPI_ERR_ARG);
  require(call.type != MPI_DATATYPE_NULL, MPI_ERR_TYPE);
  const Count bytes = bytes_in(*call.result);
  const Count size = size_of(call.type);
  if (size == 0) {
    *call.number = 0;
  } else {
    *call.number = bytes % size == 0 ? bytes / size : MPI_UNDEFINED;
  }
  return MPI_SUCCESS;
}

int elements(Call<args::GetCount> call) {
  return real::Get_elements_x(call.result, call.type, call.number);
}

int set_elements(Call<args::SetElements> call) {
  return real::Status_set_elements_x(call.result, call.type, call.number);
}

int pack(Call<args::Pack> call) {
  const auto small = [&](void* packed, int room, int* moved) {
    return real::Pack(call.buf, narrow(call.length), call.type, packed, room, moved, call.comm);
  };
  return move_packed(call, small, [](void* to, const Block& from) { sluice::pack(from, to); });
}

int unpack(Call<args::Unpack> call) {
  const auto small = [&](void* packed, int room, int* moved) {
    return real::Unpack(packed, room, moved, call.buf, narrow(call.length), call.type, call.comm);
  };
  return move_packed(call, small, sluice::unpack);
}

int pack_size(Call<args::PackSize> call) {
  const Count bytes = bytes_of(call.length, call.type);
  require(bytes != kHuge, MPI_ERR_COUNT);
  int size = 0;
  const int result =
      real::Pack_size(fit(bytes) ? saturate<int>(call.length) : 0, call.type, call.comm, &size);
  *call.size = std::max<Count>(size, bytes);
  return result;
}

int attach_buffer(Call<args::BufferAttach> call) {
  const int result = real::Buffer_attach(call.buf, saturate<int>(call.size));
  if (result == MPI_SUCCESS) attached_beyond_int = std::max<Count>(call.size - INT_MAX, 0);
  return result;
}

int detach_buffer(Call<args::BufferDetach> call) {
  int size = 0;
  const int result = real::Buffer_detach(call.address, &size);
  *call.size = size + std::exchange(attached_beyond_int, 0);
  return result;
}

}  // namespace sluice::large_count
