// The large-count calls that move no data and need no guard, for MPIs that lack them.
#pragma once

#include "mpi/call.hpp"

namespace sluice::large_count {

int resized(Call<args::TypeResized> call);

int size(Call<args::TypeSize> call);
int extent(Call<args::TypeExtent> call);
int true_extent(Call<args::TypeExtent> call);
int count(Call<args::GetCountWide> call);
int elements(Call<args::GetCountWide> call);
int set_elements(Call<args::SetElements> call);

int extent_in_file(Call<args::FileTypeExtent> call);
int query_shared(Call<args::WinSharedQuery> call);
int create_op(Call<args::OpCreateWide> call);

}  // namespace sluice::large_count
