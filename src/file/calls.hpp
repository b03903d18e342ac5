// MPI-IO. No rank knows what the others bring to a collective call, and asking would tax the small
// calls. So a rank with too much moves its data in independent chunks, and then joins the call
// with nothing.
#pragma once

#include "mpi/call.hpp"

namespace sluice::file {

int read(Call<args::Read> call);
int write(Call<args::Write> call);
int read_at(Call<args::ReadAt> call);
int write_at(Call<args::WriteAt> call);

// Ends a split collective.
int end(Call<args::FileEnd> call);

// Chunks at the shared file pointer could interleave with another rank's data, so these go whole.
int access_shared(Call<args::Read> call);
int access_shared(Call<args::Write> call);

}  // namespace sluice::file
