// The calls by which a program gives the MPI functions of its own. They matter where the helper
// thread could run those; elsewhere they reach the MPI as they are.
#pragma once

#include "mpi/call.hpp"
#include "progress/async.hpp"

namespace sluice::lifecycle {

// The program has given the MPI a function of its own, which any progress may run.
void note_program_callback();

int create_op(Call<args::OpCreate> call);
int create_op(Call<args::OpCreateWithState> call);
int create_error_handler(Call<args::CommCreateErrhandler> call);
int create_error_handler(Call<args::WinCreateErrhandler> call);
int create_error_handler(Call<args::CommCreateErrhandlerWithState> call);
int start_generalized_request(Call<args::GrequestStart> call);

// For those that any progress may run, and that need nothing more.
template <class Args>
int note_callback(Call<Args> call) {
  note_program_callback();
  return call.forward();
}

}  // namespace sluice::lifecycle
