// Learns which network the MPI opens, and the longest message that it carries. Nothing can be asked
// afterwards, so Sluice leads the MPI's own calls to libfabric and libibverbs through itself. It
// exports none of their names, and so sees neither NCCL's calls nor UCX's, which split for
// themselves. The answer is sluice_network(), in base/link.hpp.
#pragma once

#include "object.hpp"

#pragma GCC visibility push(hidden)

namespace sluice::front {

// Whether this is the MPI's library or one of Open MPI's components, and may open a network.
bool may_open_network(const Object& object);

// The object must stay loaded meanwhile.
void watch_network_of(const Object& object);

}  // namespace sluice::front

#pragma GCC visibility pop
