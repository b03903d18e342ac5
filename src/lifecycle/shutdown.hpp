// The end of the world's communicators, or of the sessions'.
#pragma once

namespace sluice::lifecycle {

// Inside MPI_Finalize, and collective: delivers what some receive still wants, and drops the rest.
void end_world();

// Before the last session ends. Its ranks may never meet again, so each sees to its own sends.
void end_sessions();

}  // namespace sluice::lifecycle
