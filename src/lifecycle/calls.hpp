// Starts Sluice in Init, and stops it inside Finalize.
#pragma once

#include "mpi/call.hpp"

namespace sluice::lifecycle {

int init(Call<args::Init> call);
int init_thread(Call<args::InitThread> call);
int query_thread(Call<args::QueryThread> call);
int finalize(Call<args::Finalize> call);
int use_session(Call<args::SessionGroup> call);
int close_session(Call<args::SessionFinalize> call);

}  // namespace sluice::lifecycle
