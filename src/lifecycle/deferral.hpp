// At MPI_THREAD_MULTIPLE, MPICH holds a lock while it runs an error handler or frees a generalized
// request, and asserts if the callback calls it. Where Sluice has raised the level, such a callback
// therefore runs just after the MPI's call has returned.
#pragma once

#include <functional>

namespace sluice::lifecycle {

// From now on, calls to the MPI through Sluice can put callbacks off. It slows them a little.
// Call it only while the helper thread is kept out of the MPI.
void start_deferring();

// The callback gets the call's result, and may change it. It runs at once inside any other call.
void defer(std::function<void(int& result)> callback);

}  // namespace sluice::lifecycle
