// One collective call with random arguments, which knows what it must deliver.
#pragma once

#include <memory>

#include "buffer.h"

struct Scene {
  const Comm& comm;
  Form form;
  Sizer size;
  bool in_place = false;  // Where the call allows it.
};

class Collective {
 public:
  Collective(std::string name, const Scene& scene, Random& shared);
  Collective(const Collective&) = delete;
  Collective& operator=(const Collective&) = delete;
  virtual ~Collective();

  // A persistent one can be started again, with new data, after finish().
  void start();
  void finish();
  void run();

  // Frees the call's datatypes and operation, which only a persistent call can then start again.
  virtual void free_handles();

 protected:
  virtual void fill() = 0;
  virtual void verify() = 0;

  // The data of this start, for some part of the call.
  [[nodiscard]] Stream contents(int part, Count bytes) const;

  const Comm& comm_;
  const Form form_;
  const bool in_place_;
  const std::string situation_;  // For bare_bug().
  Variety variety_;
  Random seed_;   // The same on every rank.
  int root_ = 0;  // As this rank passes it.
  bool is_root_ = false;
  bool is_leaf_ = false;  // In the group that the root sends to or receives from.
  Buffer send_;
  Buffer receive_;
  Arguments arguments_;  // Up to the communicator.

 private:
  std::string name_;
  std::uint64_t key_;
  MPI_Request request_ = MPI_REQUEST_NULL;
};

// The calls that a communicator allows: on a topology, the neighbourhood ones.
std::vector<std::pair<std::string, Form>> collectives_on(const Comm& comm);

std::unique_ptr<Collective> make_collective(const std::string& name, const Scene& scene,
                                            Random& shared);
std::unique_ptr<Collective> make_movement(const std::string& name, const Scene& scene,
                                          Random& shared);
std::unique_ptr<Collective> make_reduction(const std::string& name, const Scene& scene,
                                           Random& shared);
