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

// Intel MPI and MVAPICH have the bugs of the MPICH that they descend from.
constexpr const char* kMpichFamily = "!(openmpi-*)";
constexpr const char* kUpToMpich3 = "@(mpich-3.*|intel-*)";
constexpr const char* kUpToMpich4 = "@(mpich-3.*|intel-*|mpich-4.0*)";
constexpr const char* kFromMpich5 = "@(mpich-5.*|mvapich-*)";

// Extended shell patterns. Each row was seen to fail without Sluice, on at least one of its MPIs.
constexpr std::array kBugs{
    // Data is lost when MPICH packs a message and the receiver's type has unlike members.
    Bug{kMpichFamily, "* on * with pairs"},
    Bug{kUpToMpich4, "@(Gather|Scatter|Allgather)_init on @(group|self|bridge)"},
    Bug{kMpichFamily, "@(R|Ir)educe_scatter* on * with wild types"},
    Bug{kMpichFamily, "@(Ibcast|Bcast_init) on bridge"},
    Bug{kFromMpich5, "Comm_split on bridge"},
    Bug{kFromMpich5, "@(Reduce|Allreduce) on group* with wild types"},
    Bug{"@(mpich-5.*|mvapich-*|intel-*)", "type below its origin"},
    Bug{"@(mpich-5.*|mvapich-*|intel-*)", "Wait after Request_get_status"},
    Bug{kUpToMpich4, "Reduce_scatter_block_init on bridge"},
    Bug{kMpichFamily, "* on bridge with derived types"},
    Bug{kUpToMpich4, "@(Ialltoallw|Alltoallw_init) on * in place with derived types"},
    Bug{kUpToMpich4, "Reduce_scatter?(_block)_init on self"},
    Bug{kUpToMpich4, "@(A|Ia)llgatherv* on self"},
    Bug{kUpToMpich4, "Reduce on group in place"},
    Bug{kUpToMpich4, "*eighbor_alltoallw* on @(graph|multigraph)"},
    Bug{kUpToMpich4, "*eighbor_alltoall@(v|w)* on torus"},
    Bug{kUpToMpich4, "*eighbor_alltoall?(_init) on multigraph"},
    Bug{kMpichFamily, "*ccumulate with wild types"},
    Bug{kUpToMpich4, "wait for a strided R*"},
    Bug{kUpToMpich3, "darray dealt in blocks"},
    Bug{"mpich-3.*", "Iscatterv on * with null types"},
    Bug{"mpich-3.*", "bad argument to Ibcast"},
    Bug{"mpich-3.*", "handler called twice"},
    Bug{"mpich-3.*", "Rget_accumulate with no op"},
    Bug{"mpich-3.*", "Rget_accumulate with derived types"},
    Bug{"mpich-3.2", "wild types"},
    Bug{"mpich-3.2", "Igather on * with null types"},
    Bug{"mpich-3.2", "Ineighbor_alltoallv on *graph"},
    Bug{"mpich-3.2", "@(N|In)eighbor_alltoall on torus"},
    Bug{"mpich-3.2", "type freed under a small send"},
    Bug{"@(mpich-3.2|openmpi-[34].*romio)", "status of an empty collective file call"},
    Bug{"mpich-3.2", "long Get_accumulate"},
    Bug{"mpich-3.2", "file view with holes in ?(i)#?(_at)"},
    Bug{"* over ofi", "* with @(derived types|pairs)"},
    Bug{"* over ofi", "random messages between jobs"},
    Bug{"intel-*", "file view with holes in *"},
    Bug{"intel-*", "truncation after Probe"},
    Bug{"intel-*", "@(Allgather|Reduce|Allreduce) on group* with derived types"},
    Bug{"intel-*", "@(N|In)eighbor_alltoall?(_init) on torus"},
    Bug{"mvapich-*", "Dist_graph_create"},
    Bug{"mvapich-*", "@(Gather|Scatter|Allgather)_init on @(group|self|bridge)"},
    Bug{"mvapich-*", "Reduce_scatter_block_init on bridge"},
    Bug{"mvapich-*", "op that does not commute"},
    Bug{"mvapich-*", "*eighbor_alltoall* on multigraph"},
    // The list of shared-memory segments has no lock.
    Bug{kMpichFamily, "windows made or freed by several threads at once"},
    Bug{kMpichFamily, "Isendrecv"},
    Bug{kMpichFamily, "file with wild types"},

    Bug{"*", "@(A|Ia)llgatherv* on group* with derived types"},
    Bug{"openmpi-*", "communicator freed under a collective"},
    Bug{"openmpi-*", "@(Gather|Scatter|Allgather)v on bridge with derived types"},
    Bug{"openmpi-*", "@(Ialltoall?|Alltoall?_init) on group in place with empty pieces"},
    Bug{"openmpi-*", "@(Ireduce|Iallreduce|Reduce_init|Allreduce_init) on * with wild types"},
    Bug{"openmpi-*", "Alltoallw on self"},
    Bug{"openmpi-*", "@(Ialltoallw|Alltoallw_init) freed early"},
    Bug{"openmpi-*", "@(Ineighbor_alltoall*|Neighbor_alltoall*_init) on torus"},

    Bug{"openmpi-*", "restart of a long Bsend_init"},
    Bug{"openmpi-!(*romio)", "atomic file"},
    Bug{"openmpi-!(*romio)", "no file locks"},
    Bug{"*romio", "file with wild types"},
    Bug{"*romio", "file access by i#*_all"},
    Bug{"openmpi-3.*romio", "file view with holes in ?(i)#?(_at)"},
    Bug{"openmpi-@(3.*|pt2pt)", "@(G|Rg)et_accumulate with derived types"},
    Bug{"openmpi-3.*", "Neighbor_alltoall* on torus"},
    Bug{"openmpi-3.*", "@(Bcast|Gather) on group* with derived types"},
    Bug{"openmpi-3.*", "shared pointer reset by a view"},
    Bug{"openmpi-3.*", "external32"},
    Bug{"openmpi-3.*", "Alltoall[vw] on * in place with wild types"},
    Bug{"openmpi-3.*", "I* freed early"},
    Bug{"openmpi-3.*", "order of short accumulates"},
    Bug{"openmpi-5.*", "*_init freed early"},
    Bug{"openmpi-5.*", "partitions cut differently"},
};

}  // namespace

bool bare_bug(const std::string& situation) {
  return std::ranges::any_of(kBugs, [&](const Bug& bug) {
    return fnmatch(bug.library, options.library.c_str(), FNM_EXTMATCH) == 0 &&
           fnmatch(bug.situation, situation.c_str(), FNM_EXTMATCH) == 0;
  });
}
