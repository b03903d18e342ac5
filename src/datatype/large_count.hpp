// The large-count calls that move no data, for MPIs that lack them. Arguments that fit
// an int go to the int constructor, so that the type decodes as the program made it.
#pragma once

#include <utility>

#include "datatype/view.hpp"
#include "mpi/call.hpp"

namespace sluice::large_count {

bool fit(auto... values) { return (std::in_range<int>(values) && ...); }

// `length` consecutive items as one uncommitted datatype.
MPI_Datatype contiguous_type(OwnedTypes& owned, Count length, MPI_Datatype old);

int contiguous(Call<args::TypeContiguous> call);
int vector(Call<args::TypeVector> call);
int hvector(Call<args::TypeVector> call);
int indexed(Call<args::TypeIndexed> call);
int hindexed(Call<args::TypeIndexed> call);
int indexed_block(Call<args::TypeIndexedBlock> call);
int hindexed_block(Call<args::TypeIndexedBlock> call);
int structure(Call<args::TypeStruct> call);
int subarray(Call<args::TypeSubarray> call);
int darray(Call<args::TypeDarray> call);
int resized(Call<args::TypeResized> call);

int size(Call<args::TypeSize> call);
int extent(Call<args::TypeExtent> call);
int true_extent(Call<args::TypeExtent> call);
int envelope(Call<args::TypeEnvelope> call);
int contents(Call<args::TypeContents> call);
int count(Call<args::GetCount> call);
int elements(Call<args::GetCount> call);
int set_elements(Call<args::SetElements> call);

int pack(Call<args::Pack> call);
int unpack(Call<args::Unpack> call);
int pack_size(Call<args::PackSize> call);
int pack_external(Call<args::PackExternal> call);
int unpack_external(Call<args::UnpackExternal> call);
int pack_external_size(Call<args::PackExternalSize> call);

int extent_in_file(Call<args::FileTypeExtent> call);
int query_shared(Call<args::WinSharedQuery> call);
int create_op(Call<args::OpCreateWide> call);
int attach_buffer(Call<args::BufferAttach> call);
int detach_buffer(Call<args::BufferDetachWide> call);

}  // namespace sluice::large_count
