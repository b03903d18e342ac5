#include "bugs.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "world.h"

namespace {

struct Bug {
  const char* library;
  const char* situation;
};

// Extended shell patterns. Each row was seen to fail without Sluice.
constexpr std::array kBugs{
    // Data is lost when MPICH packs a message and the receiver's type has unlike members.
    Bug{"mpich-*", "* on * with pairs"},
    Bug{"mpich-4.0", "@(Gather|Scatter|Allgather)_init on @(group|self|bridge)"},
    Bug{"mpich-*", "@(R|Ir)educe_scatter* on * with wild types"},
    Bug{"mpich-*", "@(Ibcast|Bcast_init) on bridge"},
    Bug{"mpich-5.*", "Comm_split on bridge"},
    Bug{"mpich-5.*", "@(Reduce|Allreduce) on group* with wild types"},
    Bug{"mpich-5.*", "Wait after Request_get_status"},
    Bug{"mpich-4.0", "Reduce_scatter_block_init on bridge"},
    Bug{"mpich-*", "* on bridge with derived types"},
    Bug{"mpich-4.0", "@(Ialltoallw|Alltoallw_init) on * in place with derived types"},
    Bug{"mpich-4.0", "Reduce_scatter?(_block)_init on self"},
    Bug{"mpich-4.0", "@(A|Ia)llgatherv* on self"},
    Bug{"mpich-4.0", "Reduce on group in place"},
    Bug{"mpich-4.0", "*eighbor_alltoallw* on @(graph|multigraph)"},
    Bug{"mpich-4.0", "*eighbor_alltoall@(v|w)* on torus"},
    Bug{"mpich-4.0", "*eighbor_alltoall?(_init) on multigraph"},
    Bug{"mpich-*", "*ccumulate with wild types"},
    Bug{"mpich-4.0", "wait for a strided R*"},
    Bug{"@(mpich-3.*|intel-*)", "darray dealt in blocks"},
    Bug{"!(openmpi-*)", "Isendrecv"},
    Bug{"!(openmpi-*)", "file with wild types"},

    Bug{"*", "@(A|Ia)llgatherv* on group* with derived types"},
    Bug{"openmpi-*", "communicator freed under a collective"},
    Bug{"openmpi-*", "@(Gather|Scatter|Allgather)v on bridge with derived types"},
    Bug{"openmpi-*", "@(Ialltoall?|Alltoall?_init) on group in place with empty pieces"},
    Bug{"openmpi-*", "@(Ireduce|Iallreduce|Reduce_init|Allreduce_init) on * with wild types"},
    Bug{"openmpi-*", "Alltoallw on self"},
    Bug{"openmpi-*", "@(Ialltoallw|Alltoallw_init) freed early"},
    Bug{"openmpi-*", "@(Ineighbor_alltoall*|Neighbor_alltoall*_init) on torus"},

    Bug{"openmpi-*", "restart of a long Bsend_init"},
    Bug{"openmpi-*", "atomic file"},
};

}  // namespace

bool bare_bug(const std::string& situation) {
  return std::ranges::any_of(kBugs, [&](const Bug& bug) {
    return fnmatch(bug.library, options.library.c_str(), FNM_EXTMATCH) == 0 &&
           fnmatch(bug.situation, situation.c_str(), FNM_EXTMATCH) == 0;
  });
}
