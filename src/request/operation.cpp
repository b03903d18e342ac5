#include "request/operation.hpp"

#include <mutex>
#include <unordered_map>

#include "comm/channels.hpp"
#include "mpi/quirks.hpp"
#include "mpi/raise.hpp"
#include "mpi/status.hpp"

namespace sluice {
namespace {

struct Tracked {
  std::vector<Pin> pins;
  std::shared_ptr<Operation> operation;
};

// It has its own mutex, so that waiting for a small message never queues behind a round.
struct Table {
  std::mutex mutex;
  std::unordered_map<MPI_Request, Tracked> entries;
  unsigned handles_made = 0;
};

Table& table() { return immortal<Table>(); }

// Where handles are ints, one of the values next to MPI_REQUEST_NULL serves, which no MPI hands
// out. A pointer must be to a real request, as the Fortran bindings convert it and look inside.
template <class Handle = MPI_Request>
Handle new_handle() {
  if constexpr (std::is_integral_v<Handle>) {
    constexpr unsigned kValues = (1U << 26) - 1;
    const std::lock_guard guard(table().mutex);
    Handle handle{};
    do {
      handle = MPI_REQUEST_NULL + 1 + table().handles_made++ % kValues;
    } while (tracked_like(handle) != 0 && table().entries.contains(handle));
    return handle;
  } else {
    return completed_request();
  }
}

// An inactive persistent collective, or null where there can be none.
MPI_Request collective_handle() {
  static const int kOperand = 0;
  static int result = 0;
  MPI_Request handle = MPI_REQUEST_NULL;
  if (real::Allreduce_init == nullptr || !world_channel()) return handle;
  check(real::Allreduce_init(&kOperand, &result, 1, MPI_INT, MPI_SUM, MPI_COMM_SELF, MPI_INFO_NULL,
                             &handle));
  return handle;
}

MPI_Request handle_for(const Operation& operation) {
  if (std::is_integral_v<MPI_Request> || !operation.has_arrays || !quirk::kWritesIntoRequests) {
    return new_handle();
  }
  if (MPI_Request handle = collective_handle(); handle != MPI_REQUEST_NULL) return handle;
  const bool has_own = operation.call.is_persistent() && operation.real_request != MPI_REQUEST_NULL;
  return has_own ? operation.real_request : new_handle();
}

void track(const std::shared_ptr<Operation>& operation) {
  MPI_Request handle = handle_for(*operation);
  const std::lock_guard guard(table().mutex);
  Tracked& entry = table().entries[handle];
  entry.pins = std::move(operation->pins);
  entry.operation = operation;
  divert(handle);
  *operation->call.request = handle;
}

void require_requests() {
  constexpr std::size_t kMost = 250'000;
  const std::size_t handles = std::is_integral_v<MPI_Request> ? 0 : tracked_count.load();
  if (Pending::in_flight() + handles < kMost || !quirk::kHasFewRequests) return;
  throw Failure{
      MPI_ERR_NO_MEM,
      text("the MPI is running out of requests: split calls hold ", kMost,
           " of its 262,144. Complete some before starting more, or raise SLUICE_LIMIT.")};
}

// MPI_Test, except that an error handler is told MPI_ERR_IN_STATUS, as the program's call would.
int test_in_array(MPI_Request* request, int* complete, MPI_Status* status) {
  const int result = real::Testall(1, request, complete, status);
  return status->MPI_ERROR != MPI_SUCCESS ? status->MPI_ERROR : result;
}

}  // namespace

Operation::Operation(const CallInfo& its_call, std::shared_ptr<Communicator> communicator)
    : call(its_call), communicator_(std::move(communicator)), status_(empty_status()) {
  if (communicator_ && call.form != Form::blocking && communicator_->handle != MPI_COMM_WORLD) {
    pins.emplace_back(Pin::Kind::communicator, communicator_->handle);
  }
}

Operation::~Operation() {
  if (!call.is_persistent() && real_request != MPI_REQUEST_NULL) {
    real::Request_free(&real_request);
  }
}

void Operation::start() {
  require_requests();
  if (call.is_persistent()) {
    status_ = empty_status();
    outcome_ = {};
    reported_error_ = MPI_SUCCESS;
    restart_real_request();
  }
  const Lock lock;
  begin();
  real_request_is_active_ = real_request != MPI_REQUEST_NULL;
  is_active_ = true;
}

bool Operation::test(Completion completion) {
  if (real_request_is_active_) {
    int complete = 0;
    MPI_Status status = empty_status();
    const auto test = completion == Completion::multiple &&
                              !(quirk::kTestallRejectsPersistent && call.is_persistent())
                          ? test_in_array
                          : real::Test;
    const int result = unswallowed(test, &real_request, &complete, &status);
    if (complete == 0 && result == MPI_SUCCESS) return false;
    if (result != MPI_SUCCESS) reported_error_ = result;
    real_request_is_active_ = false;
    finish_real_call(status);
  }
  return running_tasks_ == 0;
}

void Operation::finish_real_call(const MPI_Status& status) {
  try {
    const bool got_nothing = is_real_request_cancelled_.exchange(false) && was_cancelled(status);
    if (shadows.bytes() > 0) shadows.store(got_nothing ? 0 : bytes_in(status));
    real_call_completed(status);
  } catch (const Failure& failure) {
    const Lock lock;
    outcome_ = failure;
  }
}

bool Operation::outlive_handle() {
  if (!real_request_is_active_ || shadows.bytes() == 0) return false;
  const Lock lock;
  attend(await_real_request());
  return true;
}

Task Operation::await_real_request() {
  Pending pending;
  const auto adopt = [this](MPI_Request* request) {
    *request = call.is_persistent() ? real_request : std::exchange(real_request, MPI_REQUEST_NULL);
    return MPI_SUCCESS;
  };
  check(pending.start(adopt));
  co_await pending.completion();
  check(pending.error());
  finish_real_call(pending.status());
  if (call.is_persistent()) real::Request_free(&real_request);
}

void Operation::cancel() {
  const Lock lock;
  if (is_active_) request_cancellation();
  if (!real_request_is_active_) return;
  is_real_request_cancelled_ = true;
  real::Cancel(&real_request);
}

int Operation::conclude() {
  const Failure* const failure = conclude_quietly();
  return failure != nullptr ? raise(call.name, *failure) : reported_error_;
}

const Failure* Operation::conclude_quietly() {
  is_active_ = false;
  return reported_error_ == MPI_SUCCESS && outcome_.error != MPI_SUCCESS ? &outcome_ : nullptr;
}

int Operation::raise(const char* call_name, const Failure& failure, int told) const {
  return raise_on_comm(call_name, communicator_ ? communicator_->handle : MPI_COMM_WORLD, failure,
                       told);
}

void Operation::attend(Task task) {
  ++running_tasks_;
  spawn(supervise(shared_from_this(), std::move(task)),
        ends_with(Lifetime::session) ? Lifetime::session : Lifetime::world);
}

Task Operation::supervise(std::shared_ptr<Operation> self, Task task) {
  // A local, so that the task is gone before the operation whose members it uses.
  const Task attended = std::move(task);
  try {
    co_await attended;
  } catch (const Failure& failure) {
    self->outcome_ = failure;
  } catch (const Reported& reported) {
    self->reported_error_ = reported.error;
  } catch (const std::bad_alloc&) {
    self->outcome_ = out_of_memory();
  }
  --self->running_tasks_;
}

int launch(const std::shared_ptr<Operation>& operation) {
  if (!operation->call.is_persistent()) operation->start();
  if (operation->call.form != Form::blocking) {
    track(operation);
    return MPI_SUCCESS;
  }
  operation->block();
  progress_until([&] { return operation->test(); });
  deliver(operation->status(), operation->call.status);
  return operation->conclude();
}

MPI_Request completed_request() {
  const auto query = [](void*, MPI_Status* status) {
    *status = empty_status();
    return MPI_SUCCESS;
  };
  const auto free = [](void*) { return MPI_SUCCESS; };
  const auto cancel = [](void*, int) { return MPI_SUCCESS; };
  MPI_Request request = MPI_REQUEST_NULL;
  check(real::Grequest_start(query, free, cancel, nullptr, &request));
  check(real::Grequest_complete(request));
  return request;
}

std::shared_ptr<Operation> tracked(MPI_Request handle) {
  if (tracked_like(handle) == 0) return nullptr;
  const std::lock_guard guard(table().mutex);
  const auto entry = table().entries.find(handle);
  return entry != table().entries.end() ? entry->second.operation : nullptr;
}

void free_tracked(MPI_Request* handle) {
  bool may_free_channel = false;
  {
    std::unique_lock guard(table().mutex);
    const auto entry = table().entries.extract(*handle);
    stop_diverting(*handle);
    guard.unlock();
    Operation& operation = *entry.mapped().operation;
    may_free_channel = operation.has_freed_communicator();
    const bool is_real_request = *handle == operation.real_request;
    const bool is_adopted = operation.outlive_handle();
    if (is_real_request ? !is_adopted : !std::is_integral_v<MPI_Request>)
      real::Request_free(handle);
    *handle = MPI_REQUEST_NULL;
  }
  if (may_free_channel) close_unused_channels();
}

void forget_tracked(Lifetime lifetime) {
  std::vector<MPI_Request> left;
  {
    const std::lock_guard guard(table().mutex);
    for (const auto& [handle, entry] : table().entries) {
      if (entry.operation->ends_with(lifetime)) left.push_back(handle);
    }
  }
  for (MPI_Request& handle : left) free_tracked(&handle);
}

}  // namespace sluice
