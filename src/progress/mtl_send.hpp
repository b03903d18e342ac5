// An MTL's blocking send polls only its own network, so Open MPI calls no hook until it is over.
// Collectives use that send too. So Sluice replaces it in the PML's table of functions, as Open
// MPI's own monitoring does, with a nonblocking send and Open MPI's usual wait.
#pragma once

namespace sluice {

// Call after each start of the MPI, which fills the table anew.
void keep_progress_in_mtl_sends();

}  // namespace sluice
