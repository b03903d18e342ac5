#include "datatype/large_count.hpp"

#include <array>
#include <climits>
#include <utility>

#include "base/trampolines.hpp"
#include "datatype/decode.hpp"
#include "datatype/size.hpp"
#include "mpi/failure.hpp"
#include "mpi/status.hpp"

namespace sluice::large_count {
namespace {

// Split buffered sends use none of the attached buffer, so the MPI gets only what an int can say.
Count attached_beyond_int = 0;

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

// Calls move(data, length, position) for each run of items.
int move_external(const auto& call, auto move) {
  require(call.position != nullptr, MPI_ERR_ARG);
  require(call.length >= 0, MPI_ERR_COUNT);
  require(looks_valid(call.type, MPI_DATATYPE_NULL), MPI_ERR_TYPE);
  const Count run = std::max<Count>(64 * kMiB / std::max<Count>(size_of(call.type), 1), 1);
  MPI_Aint position = *call.position;
  for (const auto [first, last] : Chunks(call.length, run)) {
    void* const data = pointer_to(address_of(call.buf) + first * extent_of(call.type));
    pass_on(move(data, narrow(last - first), &position));
  }
  *call.position = position;
  return MPI_SUCCESS;
}

void call_with_wide_length(MPI_User_function_c* function, void* in, void* inout, int* length,
                           MPI_Datatype* type) {
  MPI_Count wide = *length;
  function(in, inout, &wide, type);
}

MPI_User_function* adapter_for(MPI_User_function_c* function) {
  if (auto* const adapter = Trampolines<call_with_wide_length>::to(function)) return adapter;
  throw Failure{MPI_ERR_OP, text("on this MPI, ops can be made of only ", kTrampolines,
                                 " different functions. Use MPI_Op_create for the others.")};
}

}  // namespace

int size(Call<args::TypeSize> call) { return real::Type_size_x(call.type, call.size); }

int extent(Call<args::TypeExtent> call) {
  return real::Type_get_extent_x(call.type, call.lower_bound, call.extent);
}

int true_extent(Call<args::TypeExtent> call) {
  return real::Type_get_true_extent_x(call.type, call.lower_bound, call.extent);
}

// No type has large counts: those of Sluice's making are built from int constructors.
int envelope(Call<args::TypeEnvelope> call) {
  std::array<int, 3> lengths{};
  auto& [integers, addresses, types] = lengths;
  pass_on(real::Type_get_envelope(call.type, &integers, &addresses, &types, call.combiner));
  *call.integers = integers;
  *call.addresses = addresses;
  *call.large_counts = 0;
  *call.types = types;
  return MPI_SUCCESS;
}

int contents(Call<args::TypeContents> call) {
  return real::Type_get_contents(call.type, saturate<int>(call.most_integers),
                                 saturate<int>(call.most_addresses), saturate<int>(call.most_types),
                                 call.integers, call.addresses, call.types);
}

int count(Call<args::GetCount> call) {
  require(call.result != nullptr && call.number != nullptr, MPI_ERR_ARG);
  require(looks_valid(call.type, MPI_DATATYPE_NULL), MPI_ERR_TYPE);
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

int pack_external(Call<args::PackExternal> call) {
  return move_external(call, [&](void* data, int length, MPI_Aint* position) {
    return real::Pack_external(call.representation, data, length, call.type, call.packed, call.room,
                               position);
  });
}

int unpack_external(Call<args::UnpackExternal> call) {
  return move_external(call, [&](void* data, int length, MPI_Aint* position) {
    return real::Unpack_external(call.representation, call.packed, call.room, position, data,
                                 length, call.type);
  });
}

// The external form has no header and no padding.
int pack_external_size(Call<args::PackExternalSize> call) {
  require(call.length >= 0, MPI_ERR_COUNT);
  MPI_Aint item = 0;
  pass_on(real::Pack_external_size(call.representation, 1, call.type, &item));
  *call.size = product_or_huge(call.length, item);
  return MPI_SUCCESS;
}

int extent_in_file(Call<args::FileTypeExtent> call) {
  MPI_Aint extent = 0;
  pass_on(real::File_get_type_extent(call.file, call.type, &extent));
  *call.extent = extent;
  return MPI_SUCCESS;
}

int query_shared(Call<args::WinSharedQuery> call) {
  int unit = 0;
  pass_on(real::Win_shared_query(call.win, call.rank, call.size, &unit, call.address));
  *call.displacement_unit = unit;
  return MPI_SUCCESS;
}

int create_op(Call<args::OpCreateWide> call) {
  require(call.function != nullptr, MPI_ERR_ARG);
  return real::Op_create(adapter_for(call.function), call.commutes, call.made);
}

int attach_buffer(Call<args::BufferAttach> call) {
  const int result = real::Buffer_attach(call.buf, saturate<int>(call.size));
  if (result == MPI_SUCCESS) attached_beyond_int = std::max<Count>(call.size - INT_MAX, 0);
  return result;
}

int detach_buffer(Call<args::BufferDetachWide> call) {
  int size = 0;
  const int result = real::Buffer_detach(call.address, &size);
  *call.size = size + std::exchange(attached_beyond_int, 0);
  return result;
}

}  // namespace sluice::large_count
