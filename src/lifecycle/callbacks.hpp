// The calls by which a program gives the MPI functions of its own. They matter where the helper
// thread could run those; elsewhere they reach the MPI as they are.
#pragma once

#include "mpi/call.hpp"
#include "progress/async.hpp"

namespace sluice::lifecycle {

int create_op(Call<args::OpCreate> call);
int create_error_handler(Call<args::CommCreateErrhandler> call);

template <class Args>
int create_keyval(Call<Args> call) {
  note_program_callback();
  return call.forward();
}

}  // namespace sluice::lifecycle
