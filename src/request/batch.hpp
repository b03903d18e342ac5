// An array of requests in which some may be Sluice's. The real MPI gets a copy with those made
// null, so every form of Test is the real one plus the same test of the operations.
#pragma once

#include <memory>
#include <vector>

#include "request/operation.hpp"

namespace sluice::request {

class Batch : Immovable {
 public:
  // MPI_Request_get_status and its kin leave the requests as they are.
  enum class Effect { complete, peek };

  Batch(int length, MPI_Request* handles, Effect effect = Effect::complete);

  // Gives the program back the handles that the real MPI has changed.
  ~Batch();

  // Whether the real MPI can do the whole call.
  [[nodiscard]] bool is_plain() const;

  // These have the arguments of MPI_Testany, MPI_Testall and MPI_Testsome.
  int test_any(int* index, int* flag, MPI_Status* status);
  int test_all(int* flag, MPI_Status* statuses, bool may_block = false);
  int test_some(int* completed, int* indices, MPI_Status* statuses);

 private:
  struct Active {
    int index;
    std::shared_ptr<Operation> operation;
  };

  // Of a call that completes several requests. Its error handler runs once, however many fail.
  struct Errors {
    int result;
    bool has_handler_run;
    Active* first = nullptr;
    Failure failure{};
  };

  MPI_Request* for_mpi();
  bool have_all_completed(bool is_waiting);
  int test_in_order(int* flag, MPI_Status* statuses);
  int conclude(Active& active, MPI_Status* status);
  void conclude_among(Active& active, MPI_Status* statuses, int position, int length,
                      Errors& errors);
  void release(Active& active);
  int raise_once(Errors& errors);

  MPI_Request* handles_;
  int length_;
  Effect effect_;
  std::vector<MPI_Request> real_handles_;
  std::vector<bool> is_tracked_;
  std::vector<Active> active_;
  std::vector<Operation*> files_;
  std::size_t completed_ = 0;  // So many of the active ones, from the first on.
  int real_completed_ = 0;     // The same for the handles that the real MPI gets.
};

}  // namespace sluice::request
