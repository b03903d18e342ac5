#include "wrapped/packing.hpp"

#include "gpu/copy.hpp"
#include "gpu/stage.hpp"
#include "log/log.hpp"
#include "log/say.hpp"
#include "mpi/failure.hpp"
#include "wrapped/repair.hpp"

namespace sluice::local {
namespace {

// Mends the call's length and room, and returns its position. Clears `is_as_given` if it did.
Count mend_packing(auto& call, Access access, bool& is_as_given) {
  // The guard reads the memory map, which is too slow for each of the items in a buffer.
  static thread_local std::pair<void*, Count> approved;
  const bool has_wrapped_length = call.length < 0;
  Repair repair(call);
  call.length = repair.count(call.length);
  call.room = repair.natural("size", call.room, MPI_ERR_ARG);
  const Count position = repair.natural("position", call.position.get(), MPI_ERR_ARG);
  is_as_given = !repair.has_mended();
  if (is_as_given) return position;
  const std::pair buffer(call.packed, call.room);
  if (has_wrapped_length || position == 0 || approved != buffer || size_of(call.type) > INT_MAX) {
    const Count start = address_of(call.packed);
    repair.uses({start, start + call.room}, access == Access::read ? Access::write : Access::read,
                "packed buffer");
    repair.uses(span_of(address_of(call.buf), call.length, call.type), access, "unpacked buffer");
    repair.approve();
    approved = buffer;
  }
  return position;
}

bool needs_staging(const auto& call, Count next, Count bytes) {
  if (!gpu::may_matter() || !gpu::stages(gpu::Path::ordinary) || bytes == 0) return false;
  const bool is_on_device = gpu::is_device_address(next) ||
                            gpu::is_on_device(layout_of(call.buf, call.length, call.type));
  if (!is_on_device || !only_checks) return is_on_device;
  tally(call.name, {.staged = 1, .largest = bytes});
  say_once(call.name, "memory",
           text("would stage ", bytes, " bytes of GPU memory. Run without SLUICE_CHECK."),
           Detail::call_site);
  return false;
}

// `access` is that to the unpacked data, and small(next, room, moved) the MPI's own call. With one
// data representation its packed form is the plain stream, so Sluice's copies can be mixed with it.
int move_packed(auto& call, Access access, auto small) {
  bool is_as_given = true;
  const Count position = mend_packing(call, access, is_as_given);
  const Count next = address_of(call.packed) + position;
  const Count room = call.room - position;
  const Count bytes = bytes_of(call.length, call.type);
  const bool is_staged = needs_staging(call, next, bytes);
  if (is_as_given && !is_staged && call.support == Support::native) return call.forward();
  // Not every MPI checks this before it copies.
  if (bytes > room) {
    throw Failure{MPI_ERR_TRUNCATE, text("the data has ", bytes, " bytes, but only ", room,
                                         " are left of the packed buffer.")};
  }
  if (!is_staged && bytes <= INT_MAX && call.length <= INT_MAX) {
    int moved = 0;
    const int result = small(pointer_to(next), saturate<int>(room), &moved);
    call.position.set(position + moved);
    return result;
  }
  const Block data = layout_of(call.buf, call.length, call.type);
  const Block stream = bytes_at(next, bytes);
  if (is_staged) log_staged(call.name, bytes);
  gpu::copy(access == Access::read ? data : stream, access == Access::read ? stream : data);
  call.position.set(position + bytes);
  return MPI_SUCCESS;
}

// Calls move(data, length, position) for each run of items.
int move_external(auto& call, Access access, auto move) {
  bool is_as_given = true;
  MPI_Aint position = mend_packing(call, access, is_as_given);
  if (is_as_given && call.support == Support::native) return call.forward();
  require(looks_valid(call.type, MPI_DATATYPE_NULL), MPI_ERR_TYPE);
  const Count run = std::max<Count>(64 * kMiB / std::max<Count>(size_of(call.type), 1), 1);
  for (const auto [first, last] : Chunks(call.length, run)) {
    void* const data = pointer_to(address_of(call.buf) + first * extent_of(call.type));
    pass_on(move(data, narrow(last - first), &position));
  }
  call.position.set(position);
  return MPI_SUCCESS;
}

Count mended_length(const auto& call) {
  Repair repair(call);
  const Count length = repair.count(call.length);
  repair.approve();
  return length;
}

}  // namespace

int pack(Call<args::Pack> call) {
  return move_packed(call, Access::read, [&](void* packed, int room, int* moved) {
    return real::Pack(call.buf, narrow(call.length), call.type, packed, room, moved, call.comm);
  });
}

int unpack(Call<args::Unpack> call) {
  return move_packed(call, Access::write, [&](void* packed, int room, int* moved) {
    return real::Unpack(packed, room, moved, call.buf, narrow(call.length), call.type, call.comm);
  });
}

int pack_size(Call<args::PackSize> call) {
  const Count length = mended_length(call);
  const Count bytes = bytes_of(length, call.type);
  if (!call.size.is_int() && call.support == Support::native && call.length >= 0)
    return call.forward();
  int size = 0;
  pass_on(
      real::Pack_size(bytes <= INT_MAX ? saturate<int>(length) : 0, call.type, call.comm, &size));
  if (call.size.is_int() && bytes > INT_MAX) {
    say_once(call.name, "overflow",
             text("the size, ", bytes,
                  " bytes, overflows an int, which makes it MPI_UNDEFINED. Use MPI_Pack_size_c."),
             Detail::call_site);
    if (only_checks) return call.forward();
    call.size.set(MPI_UNDEFINED);
  } else {
    require(bytes != kHuge, MPI_ERR_COUNT);
    call.size.set(std::max<Count>(size, bytes));
  }
  return MPI_SUCCESS;
}

int pack_external(Call<args::PackExternal> call) {
  return move_external(call, Access::read, [&](void* data, int length, MPI_Aint* position) {
    return real::Pack_external(call.representation, data, length, call.type, call.packed, call.room,
                               position);
  });
}

int unpack_external(Call<args::UnpackExternal> call) {
  return move_external(call, Access::write, [&](void* data, int length, MPI_Aint* position) {
    return real::Unpack_external(call.representation, call.packed, call.room, position, data,
                                 length, call.type);
  });
}

// The external form has no header and no padding.
int pack_external_size(Call<args::PackExternalSize> call) {
  const Count length = mended_length(call);
  MPI_Aint item = 0;
  pass_on(real::Pack_external_size(call.representation, 1, call.type, &item));
  call.size.set(product_or_huge(length, item));
  return MPI_SUCCESS;
}

}  // namespace sluice::local
