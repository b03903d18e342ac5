#include "wrapped/sizes.hpp"

#include <climits>

#include "datatype/size.hpp"
#include "log/say.hpp"
#include "mpi/failure.hpp"
#include "mpi/status.hpp"
#include "wrapped/displacements.hpp"
#include "wrapped/repair.hpp"

namespace sluice {

void explain_negative_offset(const CallInfo& call, Count offset) {
  const std::string guess =
      offset >= INT_MIN ? text(" If ", offset + kIntRange, " was meant, it wrapped in an int.")
                        : "";
  say_once(call.name, "offset",
           text("negative offset ", offset, ".", guess,
                " Compute it as an MPI_Offset: Sluice does not guess at places in a file."),
           Detail::backtrace);
}

namespace local {
namespace {

// Split buffered sends use none of the attached buffer, so the MPI gets only what an int can say.
Count attached_beyond_int = 0;

void explain_overflow(const CallInfo& call, Count number, const char* wide_call) {
  // No message is this long: the MPI has left the status unset, as ROMIO may.
  constexpr Count kAbsurd = Count{1} << 42;
  if (number <= INT_MAX || number > kAbsurd) return;
  say_once(call.name, "overflow",
           text("the count, ", number, ", overflows an int, which makes it MPI_UNDEFINED (",
                MPI_UNDEFINED, "). Use ", wide_call,
                ", and receive with a _c call or a larger datatype."),
           Detail::call_site);
}

}  // namespace

Count size_to_allocate(const CallInfo& call, Count given) {
  Repair repair(call);
  const Count size = repair.natural("size", given, MPI_ERR_ARG);
  repair.approve();
  return size;
}

Count size_at(const CallInfo& call, const void* start, Count given, const char* name) {
  if (given >= 0) return given;
  Repair repair(call);
  const Count size = repair.natural("size", given, MPI_ERR_ARG);
  repair.uses({address_of(start), address_of(start) + size}, Access::write, name);
  repair.approve();
  return size;
}

int allocate(Call<args::AllocMem> call) {
  call.size = size_to_allocate(call, call.size);
  return call.forward();
}

int attach_buffer(Call<args::BufferAttach> call) {
  const Count size = size_at(call, call.buf, call.size, "buffer");
  pass_on(real::Buffer_attach(call.buf, saturate<int>(size)));
  attached_beyond_int = std::max<Count>(size - INT_MAX, 0);
  return MPI_SUCCESS;
}

// A size that had wrapped comes back as it was given.
int detach_buffer(Call<args::BufferDetach> call) {
  pass_on(call.forward());
  *call.size = static_cast<int>(*call.size + std::exchange(attached_beyond_int, 0));
  return MPI_SUCCESS;
}

int detach_buffer(Call<args::BufferDetachWide> call) {
  const bool is_native = call.support == Support::native;
  int size = 0;
  pass_on(is_native ? call.forward() : real::Buffer_detach(call.address, &size));
  *call.size = (is_native ? *call.size : size) + std::exchange(attached_beyond_int, 0);
  return MPI_SUCCESS;
}

// The MPI has given MPI_UNDEFINED, as it also does for a message that ends inside an item.

int count(Call<args::GetCount> call) {
  const Count bytes = bytes_in(*call.result);
  const Count size = size_of(call.type);
  if (size > 0 && bytes % size == 0) explain_overflow(call, bytes / size, "MPI_Get_count_c");
  return MPI_SUCCESS;
}

int elements(Call<args::GetCount> call) {
  MPI_Count number = 0;
  pass_on(real::Get_elements_x(call.result, call.type, &number));
  explain_overflow(call, number, "MPI_Get_elements_x");
  return MPI_SUCCESS;
}

}  // namespace local
}  // namespace sluice
