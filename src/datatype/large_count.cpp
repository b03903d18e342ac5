#include "datatype/large_count.hpp"

#include "base/trampolines.hpp"
#include "datatype/size.hpp"
#include "mpi/failure.hpp"
#include "mpi/status.hpp"

namespace sluice::large_count {
namespace {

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

int count(Call<args::GetCountWide> call) {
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

int elements(Call<args::GetCountWide> call) {
  return real::Get_elements_x(call.result, call.type, call.number);
}

int set_elements(Call<args::SetElements> call) {
  return real::Status_set_elements_x(call.result, call.type, call.number);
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

}  // namespace sluice::large_count
