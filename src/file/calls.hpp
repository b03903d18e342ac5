// MPI-IO. No rank knows what the others bring to a collective call, and asking would tax the small
// calls. So a rank with too much moves its data in independent chunks, and then joins the call
// with nothing.
#pragma once

#include "datatype/size.hpp"
#include "file/sharers.hpp"
#include "triage/small.hpp"

namespace sluice::file {

bool needs_nothing(const auto& call) {
  return is_plainly_small(call) && !small_calls_lock.load(std::memory_order_relaxed);
}

int read(Call<args::Read> call);
int write(Call<args::Write> call);
int read_at(Call<args::ReadAt> call);
int write_at(Call<args::WriteAt> call);

// The blocking collective forms, which must come after the collective writes before them.
int read_all(Call<args::Read> call);
int write_all(Call<args::Write> call);
int read_at_all(Call<args::ReadAt> call);
int write_at_all(Call<args::WriteAt> call);

int read_shared(Call<args::Read> call);
int write_shared(Call<args::Write> call);

// A rank's place in the file depends on the others' sizes, so under a lowered limit the ranks do
// ask. If any has too much, all move their data at explicit offsets.
int read_ordered(Call<args::Read> call);
int write_ordered(Call<args::Write> call);

// Ends a split collective.
int end(Call<args::FileEnd> call);

}  // namespace sluice::file
