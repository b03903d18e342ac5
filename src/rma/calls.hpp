// One-sided calls. They concern no other rank's code, so splitting them is a local matter.
#pragma once

#include "mpi/call.hpp"

namespace sluice::rma {

// Call before the MPI starts.
void prepare_mpi();

int put(Call<args::Put> call);
int get(Call<args::Get> call);
int accumulate(Call<args::Accumulate> call);
int get_accumulate(Call<args::GetAccumulate> call);

}  // namespace sluice::rma
