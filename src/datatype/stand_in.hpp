// A datatype that takes the place of one which the MPI has sized wrongly.
//
// It is a struct of the sound type and an empty block of the faulty one, which is kept only to tell
// MPI_Type_get_contents how the program made it. So no table is needed, and a stand-in is known
// even in the copies that an MPI hands out for the parts of other types.
#pragma once

#include <atomic>

#include "datatype/view.hpp"
#include "mpi/call.hpp"

namespace sluice::local {

inline std::atomic<bool> has_stand_ins = false;

bool nothing_was_rebuilt(const auto& /*call*/) {
  return !has_stand_ins.load(std::memory_order_relaxed);
}

MPI_Datatype stand_in_for(OwnedTypes& owned, MPI_Datatype faulty, MPI_Datatype sound);

int describe(Call<args::TypeEnvelope> call);
int describe(Call<args::TypeEnvelopeWide> call);
int describe(Call<args::TypeContents> call);
int describe(Call<args::TypeContentsWide> call);

}  // namespace sluice::local
