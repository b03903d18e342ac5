#include "collective.h"

#include <utility>

namespace {

std::string describe(const std::string& name, Form form, const Comm& comm) {
  return Form{form.mode}.of(name) + " on " + comm.kind;
}

bool reduces(const std::string& name) {
  return name.find("educe") != std::string::npos || name.ends_with("can");
}

// Then the program's datatypes never reach the bare collective, or its bugs.
bool surely_split(const std::string& name, const Scene& scene) {
  const bool by_total = !name.ends_with('v') && !name.ends_with('w');
  return options.splits_all() && scene.size == above_limit && by_total && !reduces(name);
}

std::vector<std::string> names_on(const Comm& comm) {
  int topology = MPI_UNDEFINED;
  MPI_Topo_test(comm, &topology);
  if (topology != MPI_UNDEFINED) {
    return {"Neighbor_allgather", "Neighbor_allgatherv", "Neighbor_alltoall", "Neighbor_alltoallv",
            "Neighbor_alltoallw"};
  }
  std::vector<std::string> names{"Bcast",          "Gather",
                                 "Gatherv",        "Scatter",
                                 "Scatterv",       "Allgather",
                                 "Allgatherv",     "Alltoall",
                                 "Alltoallv",      "Alltoallw",
                                 "Reduce",         "Allreduce",
                                 "Reduce_scatter", "Reduce_scatter_block"};
  if (!comm.inter) {
    names.insert(names.end(), {"Scan", "Exscan"});
  }
  return names;
}

}  // namespace

Collective::Collective(std::string name, const Scene& scene, Random& shared)
    : comm_(scene.comm),
      form_(scene.form),
      in_place_(scene.in_place && !comm_.inter &&
                !bare_bug(describe(name, form_, comm_) + " in place")),
      situation_(describe(name, form_, comm_) + (in_place_ ? " in place" : "")),
      variety_(surely_split(name, scene) ? Variety::wild : variety_for(situation_)),
      seed_(shared.next()),
      name_(std::move(name)),
      key_(shared.next()) {
  const bool with_root = !comm_.inter || seed_.below(2) == comm_.side;
  const int root = seed_.below(with_root ? comm_.size : comm_.peers);
  is_root_ = with_root && comm_.rank == root;
  is_leaf_ = !comm_.inter || !with_root;
  root_ = is_leaf_ ? root : (is_root_ ? MPI_ROOT : MPI_PROC_NULL);
  step(form_.of(name_), in_place_ ? "in place" : "apart", "on", comm_.kind, "root", root, "key",
       key_ % 1000);
}

Collective::~Collective() {
  if (request_ != MPI_REQUEST_NULL) {
    MPI_Request_free(&request_);
  }
}

Stream Collective::contents(int part, Count bytes) const {
  return pattern(Random(key_).fork(part).next(), bytes);
}

void Collective::start() {
  ++key_;
  fill();
  const bool persistent = form_.mode == Mode::persistent;
  if (request_ == MPI_REQUEST_NULL) {
    call(form_.of(name_), arguments_ + (persistent ? Arguments{comm_, MPI_INFO_NULL, &request_}
                                                   : Arguments{comm_, &request_}));
  }
  if (persistent) {
    MPI_Start(&request_);
  }
}

void Collective::finish() {
  step("finishing", form_.of(name_), "key", key_ % 1000);
  wait_for(request_);
  verify();
}

void Collective::run() {
  for (int starts = form_.mode == Mode::persistent ? 2 : 1; starts > 0; --starts) {
    start();
    finish();
  }
}

void Collective::free_handles() {
  send_.free_types();
  receive_.free_types();
}

std::vector<std::pair<std::string, Form>> collectives_on(const Comm& comm) {
  std::vector<std::pair<std::string, Form>> calls;
  for (const std::string& name : names_on(comm)) {
    for (const Form form : forms_of(name)) {
      if (!bare_bug(describe(name, form, comm))) {
        calls.emplace_back(name, form);
      }
    }
  }
  return calls;
}

std::unique_ptr<Collective> make_collective(const std::string& name, const Scene& scene,
                                            Random& shared) {
  return (reduces(name) ? make_reduction : make_movement)(name, scene, shared);
}
