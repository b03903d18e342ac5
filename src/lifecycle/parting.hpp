#pragma once

namespace sluice::lifecycle {

// Call after Sluice's last MPI call. MPICH over UCX's TCP hangs in Finalize if one rank closes its
// connections while another still polls, and Sluice's last barrier leaves the ranks in just that
// state. No message can tell that a rank has stopped polling, so such a job pauses for a moment.
void let_peers_stop_polling();

}  // namespace sluice::lifecycle
