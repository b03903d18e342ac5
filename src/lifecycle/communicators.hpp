// The calls that make and free communicators. Each new one gets a key and a channel.
#pragma once

#include "comm/communicator.hpp"
#include "lifecycle/hints.hpp"
#include "mpi/call.hpp"

namespace sluice::lifecycle {

void inherit(MPI_Comm parent, MPI_Comm made);

// Collective over both groups. `local` is the communicator that this group came from, if any.
void adopt_intercomm(MPI_Comm local, MPI_Comm intercomm, Lifetime lifetime = Lifetime::world);

// Every rank of the parent takes part, so the key follows from the parent's with no message.
template <class Args>
int derive(Call<Args> call) {
  const int result = forward_in_order(call);
  if (result == MPI_SUCCESS) inherit(call.comm, *call.made);
  return result;
}

// Joins the group of `comm` to another, which may belong to another job.
template <class Args>
int link(Call<Args> call) {
  const int result = forward_in_order(call);
  if (result == MPI_SUCCESS) adopt_intercomm(call.comm, *call.made);
  return result;
}

int link_within_job(Call<args::IntercommCreate> call);
int duplicate_with_hints(Call<args::CommDupWithInfo> call);
int derive_among_group(Call<args::CommCreateGroup> call);
int create_from_group(Call<args::CommCreateFromGroup> call);
int link_groups(Call<args::IntercommCreateFromGroups> call);
int connect(Call<args::CommConnect> call);
int join(Call<args::CommJoin> call);
int free_communicator(Call<args::CommFree> call);
int disconnect(Call<args::CommFree> call);

}  // namespace sluice::lifecycle
