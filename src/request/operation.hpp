// A split call, in whichever form. It consists of tasks, and perhaps one real request. Its tasks
// keep it alive, and once they have ended it holds nothing that needs the Lock to destroy.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <vector>

#include "comm/communicator.hpp"
#include "gpu/stage.hpp"
#include "mpi/call.hpp"
#include "mpi/failure.hpp"
#include "request/pin.hpp"

namespace sluice {

class Operation : public std::enable_shared_from_this<Operation>, Immovable {
 public:
  Operation(const CallInfo& call, std::shared_ptr<Communicator> communicator);
  virtual ~Operation();

  // Whether the call that tests it reports errors in an array of statuses.
  enum class Completion { single, multiple };

  // These are for the program's own calls, without the Lock.
  void start();
  virtual void block() {}  // After start(), for a blocking call that makes one of its own.
  bool test(Completion completion = Completion::single);
  [[nodiscard]] bool has_completed() const {
    return !real_request_is_active_ && running_tasks_ == 0;
  }
  void cancel();
  [[nodiscard]] bool is_active() const { return is_active_; }
  [[nodiscard]] virtual bool is_file_access() const { return false; }

  // For when the program frees the request, which then goes on by itself. Returns whether it has
  // taken charge of the real request.
  bool outlive_handle();

  // Once test() is true. conclude() also makes it inactive and reports any failure.
  [[nodiscard]] const MPI_Status& status() const { return status_; }
  int conclude();

  // The same for one of several, whose call runs the error handler once. Returns what is
  // unreported.
  const Failure* conclude_quietly();
  [[nodiscard]] int error() const {
    return reported_error_ != MPI_SUCCESS ? reported_error_ : outcome_.error;
  }

  // Through the error handler of its communicator, or else the world's.
  int raise(const char* call_name, const Failure& failure, int told = MPI_SUCCESS) const;

  [[nodiscard]] bool ends_with(Lifetime lifetime) const {
    return communicator_ && communicator_->channel->lifetime == lifetime;
  }

  [[nodiscard]] bool has_freed_communicator() const {
    return communicator_ && communicator_->is_freed_by_program;
  }

  const CallInfo call;

  // Tested in the program's Wait and Test, where its errors belong and file requests advance.
  MPI_Request real_request = MPI_REQUEST_NULL;

  bool has_arrays = false;  // Whether it is a v- or w-collective.

  // For its buffers in GPU memory.
  gpu::Shadows shadows;

  // They pass to the program's handle, and go with it.
  std::vector<Pin> pins;

 protected:
  // Without the Lock, since starting a reduction may run its op.
  virtual void restart_real_request() {}

  // Under the Lock: posts the work and attends to its tasks.
  virtual void begin() = 0;
  virtual void request_cancellation() {}
  virtual void real_call_completed(const MPI_Status& status) { status_ = status; }

  // Stores the shadows and calls real_call_completed().
  void finish_real_call(const MPI_Status& status);

  // The operation is complete when these tasks are. Their exceptions become its outcome.
  void attend(Task task);

  const std::shared_ptr<Communicator> communicator_;
  MPI_Status status_;
  Failure outcome_;
  int reported_error_ = MPI_SUCCESS;  // One that the MPI has taken to the error handler.

 private:
  Task await_real_request();
  static Task supervise(std::shared_ptr<Operation> self, Task task);

  std::atomic<int> running_tasks_ = 0;
  bool is_active_ = false;
  bool real_request_is_active_ = false;
  std::atomic<bool> is_real_request_cancelled_ = false;
};

// Runs a blocking call to its end; gives the other forms their request.
int launch(const std::shared_ptr<Operation>& operation);

// A real request that is already complete.
MPI_Request completed_request();

// The program's handles that have an operation behind them, or are diverted for another reason.
inline std::atomic<std::size_t> tracked_count = 0;

// How many of those handles share a slot with this one. Zero clears a handle without a lock.
inline std::atomic<std::uint16_t>& tracked_like(MPI_Request handle) {
  constexpr int kBits = 19;
  static constinit std::array<std::atomic<std::uint16_t>, 1 << kBits> counts{};
  return counts[slot_of<kBits>(handle)];
}

// Takes the calls on a request off the fast path.
inline void divert(MPI_Request handle) {
  ++tracked_like(handle);
  ++tracked_count;
}

inline void stop_diverting(MPI_Request handle) {
  --tracked_like(handle);
  --tracked_count;
}

std::shared_ptr<Operation> tracked(MPI_Request handle);
void free_tracked(MPI_Request* handle);
void forget_tracked(Lifetime lifetime);

}  // namespace sluice
