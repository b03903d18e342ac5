#include "bugs.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <mutex>
#include <set>
#include <vector>

#include "world.h"

namespace {

// Whether the situation works under Sluice, and so is tested there.
enum Cure { kUncured, kCured };

struct Bug {
  constexpr Bug(const char* library, const char* situation, Cure cure = kUncured,
                int line = __builtin_LINE())
      : library(library), situation(situation), cure(cure), line(line) {}

  const char* library;
  const char* situation;
  Cure cure;
  int line;
};

// Intel MPI and MVAPICH have the bugs of the MPICH that they descend from.
constexpr const char* kMpichFamily = "!(openmpi-*)";
constexpr const char* kUpToMpich3 = "@(mpich-3.*|intel-*)";
constexpr const char* kUpToMpich4 = "@(mpich-3.*|intel-*|mpich-4.0*)";
constexpr const char* kFromMpich5 = "@(mpich-5.*|mvapich-*)";

// Extended shell patterns, a row to a line. check_bugs.py shows that each row fails without Sluice.
constexpr std::array kBugs{
    // Data is lost when MPICH packs a message and the receiver's type has unlike members.
    Bug{kMpichFamily, "* on * with pairs"},
    Bug{kUpToMpich4, "@(Gather|Scatter|Allgather)_init on @(group|self|bridge)"},
    Bug{kMpichFamily, "@(R|Ir)educe_scatter* on * with wild types"},
    Bug{kMpichFamily, "@(Ibcast|Bcast_init) on bridge"},
    Bug{kFromMpich5, "Comm_split on bridge"},
    Bug{kFromMpich5, "@(Reduce|Allreduce) on group* with wild types"},
    Bug{"@(mpich-5.*|mvapich-*|intel-*)", "type below its origin", kCured},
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

    Bug{"openmpi-*", "@(A|Ia)llgatherv* on group* with derived types"},
    Bug{"openmpi-*", "communicator freed under a collective"},
    Bug{"openmpi-*", "@(Gather|Scatter|Allgather)v on bridge with derived types"},
    Bug{"openmpi-*", "@(Ialltoall?|Alltoall?_init) on group in place with empty pieces"},
    Bug{"openmpi-*", "@(Ireduce|Iallreduce|Reduce_init|Allreduce_init) on * with wild types"},
    Bug{"openmpi-*", "Alltoallw on self"},
    Bug{"openmpi-*", "@(Ialltoallw|Alltoallw_init) freed early"},
    Bug{"openmpi-*", "@(Ineighbor_alltoall*|Neighbor_alltoall*_init) on torus"},

    Bug{"openmpi-*", "restart of a long Bsend_init"},
    Bug{"openmpi-!(*romio)", "atomic file", kCured},
    Bug{"openmpi-!(*romio)", "no file locks"},
    Bug{"*romio", "file with wild types"},
    Bug{"*romio", "file access by i#*_all"},
    Bug{"openmpi-3.*romio", "file view with holes in ?(i)#?(_at)"},
    Bug{"openmpi-@(3.*|pt2pt*)", "@(G|Rg)et_accumulate with derived types"},
    Bug{"openmpi-3.*", "Neighbor_alltoall* on torus"},
    Bug{"openmpi-3.*", "@(Bcast|Gather) on group* with derived types"},
    Bug{"openmpi-3.*", "shared pointer reset by a view"},
    Bug{"openmpi-3.*", "external32"},
    Bug{"openmpi-3.*", "Alltoall[vw] on * in place with wild types"},
    Bug{"openmpi-3.*", "I* freed early"},
    Bug{"openmpi-3.*", "order of short accumulates"},
    Bug{"*-mtl", "contiguous type with an offset"},
    Bug{"*-mtl", "restart of a short Bsend_init"},
    Bug{"*-mtl", "Cancel of a send"},
    Bug{"*-mtl", "Mrecv of an Ssend or into a strided type"},
    Bug{"openmpi-5.*", "*_init freed early"},
    Bug{"openmpi-5.*", "partitions cut differently"},
};

// The harness turns each of these lines into a skipped test.
void report(const Bug& bug) {
  static std::mutex mutex;
  static std::set<std::pair<std::string, int>> reported;
  const std::scoped_lock lock(mutex);
  if (reported.emplace(current_case, bug.line).second) {
    std::printf("steered round line %d on %s in case: %s\n", bug.line, options.library.c_str(),
                current_case.c_str());
    std::fflush(stdout);
  }
}

}  // namespace

bool bare_bug(const std::string& situation) {
  static const int dared_line = std::stoi(environment("RANKS_DARE", "0"));
  std::vector<Bug> bugs;
  std::ranges::copy_if(kBugs, std::back_inserter(bugs), [&](const Bug& bug) {
    return fnmatch(bug.library, options.library.c_str(), FNM_EXTMATCH) == 0 &&
           fnmatch(bug.situation, situation.c_str(), FNM_EXTMATCH) == 0 &&
           !(bug.cure == kCured && options.under_sluice && !options.only_gpu_limit);
  });
  if (std::ranges::count(bugs, dared_line, &Bug::line) != 0) {
    return false;
  }
  std::ranges::for_each(bugs, report);
  return !bugs.empty();
}
