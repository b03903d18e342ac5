// An MTL's blocking send polls only its own network, so Open MPI calls no hook until it is over.
// Collectives use that send too. So while split messages may need to move, Sluice replaces it in
// the PML's table of functions, as Open MPI's own monitoring does, with a nonblocking send and Open
// MPI's usual wait.
#pragma once

namespace sluice {

// Under the Lock. False puts the PML's own send back.
void keep_progress_in_mtl_sends(bool is_needed);

}  // namespace sluice
