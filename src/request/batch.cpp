#include "request/batch.hpp"

#include <algorithm>

#include "mpi/quirks.hpp"
#include "mpi/status.hpp"
#include "progress/async.hpp"

namespace sluice::request {
namespace {

MPI_Status* status_at(MPI_Status* statuses, int index) {
  return statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : statuses + index;
}

void make_empty(MPI_Status* status) {
  if (status != MPI_STATUS_IGNORE) *status = empty_status();
}

// The next three stand in on MPIs older than 4.1. Request_get_status cannot tell an inactive
// persistent request from a complete one, so they count it as complete.
int peek_at_any(int length, MPI_Request* handles, int* index, int* flag, MPI_Status* status) {
  *index = MPI_UNDEFINED;
  *flag = 1;
  for (int i = 0; i < length && *index == MPI_UNDEFINED; ++i) {
    if (handles[i] == MPI_REQUEST_NULL) continue;
    pass_on(real::Request_get_status(handles[i], flag, status));
    if (*flag != 0) *index = i;
  }
  if (*flag != 0 && *index == MPI_UNDEFINED) make_empty(status);
  return MPI_SUCCESS;
}

int peek_at_all(int length, MPI_Request* handles, int* flag, MPI_Status* statuses) {
  *flag = 1;
  for (int i = 0; i < length && *flag != 0; ++i) {
    pass_on(real::Request_get_status(handles[i], flag, status_at(statuses, i)));
    if (quirk::kLeavesNullStatus && handles[i] == MPI_REQUEST_NULL)
      make_empty(status_at(statuses, i));
  }
  return MPI_SUCCESS;
}

int peek_at_some(int length, MPI_Request* handles, int* completed, int* indices,
                 MPI_Status* statuses) {
  *completed = MPI_UNDEFINED;
  for (int i = 0; i < length; ++i) {
    if (handles[i] == MPI_REQUEST_NULL) continue;
    if (*completed == MPI_UNDEFINED) *completed = 0;
    int flag = 0;
    pass_on(real::Request_get_status(handles[i], &flag, status_at(statuses, *completed)));
    if (flag != 0) indices[(*completed)++] = i;
  }
  return MPI_SUCCESS;
}

template <class Function>
Function choose(Batch::Effect effect, Function test, Function peek, Function stand_in) {
  if (effect == Batch::Effect::complete) return test;
  return peek != nullptr ? peek : stand_in;
}

// Folds the result of an operation into that of a call that completes several requests. Its own
// error field is always written, as MPIs do and programs expect; the others once there is an error.
void merge_result(int& result, int error, MPI_Status* statuses, int index, int length) {
  if (statuses != MPI_STATUSES_IGNORE) {
    if (error != MPI_SUCCESS && result == MPI_SUCCESS) {
      std::for_each_n(statuses, length, [](MPI_Status& status) { status.MPI_ERROR = MPI_SUCCESS; });
    }
    statuses[index].MPI_ERROR = error;
  }
  if (error != MPI_SUCCESS && result == MPI_SUCCESS) result = MPI_ERR_IN_STATUS;
}

bool failed_outright(int result) {
  return result != MPI_SUCCESS && class_of(result) != MPI_ERR_IN_STATUS;
}

}  // namespace

Batch::Batch(int length, MPI_Request* handles, Effect effect)
    : handles_(handles), length_(length), effect_(effect) {
  require(length == 0 || (length > 0 && handles != nullptr), MPI_ERR_ARG);
  for (int i = 0; i < length; ++i) {
    auto operation = tracked(handles[i]);
    if (!operation) continue;
    if (is_tracked_.empty()) {
      is_tracked_.resize(length);
      real_handles_.assign(handles, handles + length);
    }
    is_tracked_[i] = true;
    real_handles_[i] = MPI_REQUEST_NULL;
    if (operation->is_active() && operation->is_file_access()) files_.push_back(operation.get());
    if (operation->is_active()) active_.push_back({i, std::move(operation)});
  }
}

Batch::~Batch() {
  for (std::size_t i = 0; i < is_tracked_.size(); ++i) {
    if (!is_tracked_[i] && handles_[i] != real_handles_[i]) handles_[i] = real_handles_[i];
  }
}

bool Batch::is_plain() const { return is_tracked_.empty() && !program_must_poll(); }

MPI_Request* Batch::for_mpi() { return is_tracked_.empty() ? handles_ : real_handles_.data(); }

int Batch::test_any(int* index, int* flag, MPI_Status* status) {
  for (Active& active : active_) {
    if (!active.operation->test()) continue;
    *index = active.index;
    *flag = 1;
    return conclude(active, status);
  }
  const auto test = choose(effect_, real::Testany, real::Request_get_status_any, peek_at_any);
  const int result = test(length_, for_mpi(), index, flag, status);
  if (*index == MPI_UNDEFINED && !active_.empty()) *flag = 0;
  return result;
}

int Batch::test_all(int* flag, MPI_Status* statuses, bool may_block) {
  *flag = have_all_completed(may_block) ? 1 : 0;
  if (*flag == 0) return MPI_SUCCESS;
  int result = MPI_SUCCESS;
  if (!may_block) {
    const auto test = choose(effect_, real::Testall, real::Request_get_status_all, peek_at_all);
    result = unswallowed(test, length_, for_mpi(), flag, statuses);
  } else if (real_completed_ > 0 || program_must_poll()) {
    result = test_in_order(flag, statuses);
  } else {
    result = unswallowed(real::Waitall, length_, for_mpi(), statuses);
  }
  if (failed_outright(result) || (*flag == 0 && result == MPI_SUCCESS)) return result;
  Errors errors{.result = result, .has_handler_run = result != MPI_SUCCESS};
  for (Active& active : active_) conclude_among(active, statuses, active.index, length_, errors);
  return raise_once(errors);
}

// A Waitall that polls. Not by Testall, which on MPICH leaves complete requests unfreed after an
// error. As in MPICH's Waitall, those after the first that fails stay pending.
int Batch::test_in_order(int* flag, MPI_Status* statuses) {
  int result = MPI_SUCCESS;
  for (; real_completed_ < length_ && result == MPI_SUCCESS; ++real_completed_) {
    MPI_Status* const status =
        statuses != MPI_STATUSES_IGNORE ? statuses + real_completed_ : statuses;
    result = unswallowed(real::Testall, 1, for_mpi() + real_completed_, flag, status);
    if (*flag == 0 && result == MPI_SUCCESS) return result;
  }
  for (int i = 0; i < length_ && result != MPI_SUCCESS && statuses != MPI_STATUSES_IGNORE; ++i) {
    const bool is_pending = i >= real_completed_ && for_mpi()[i] != MPI_REQUEST_NULL;
    if (i != real_completed_ - 1)
      statuses[i].MPI_ERROR = is_pending ? MPI_ERR_PENDING : MPI_SUCCESS;
  }
  return result;
}

int Batch::test_some(int* completed, int* indices, MPI_Status* statuses) {
  const auto test = choose(effect_, real::Testsome, real::Request_get_status_some, peek_at_some);
  int result = unswallowed(test, length_, for_mpi(), completed, indices, statuses);
  if (failed_outright(result) || active_.empty()) return result;
  if (*completed == MPI_UNDEFINED) *completed = 0;
  Errors errors{.result = result, .has_handler_run = result != MPI_SUCCESS};
  for (Active& active : active_) {
    if (!active.operation->test(Operation::Completion::multiple)) continue;
    const int position = (*completed)++;
    indices[position] = active.index;
    conclude_among(active, statuses, position, *completed, errors);
  }
  return raise_once(errors);
}

bool Batch::have_all_completed(bool is_waiting) {
  // A wait advances one file request at a time, as MPICH's does, so that all ranks take the same.
  for (Operation* file : files_) {
    if (!file->test(Operation::Completion::multiple) && is_waiting) break;
  }
  const auto is_complete = [](const Active& active) {
    return active.operation->is_file_access()
               ? active.operation->has_completed()
               : active.operation->test(Operation::Completion::multiple);
  };
  while (completed_ < active_.size() && is_complete(active_[completed_])) ++completed_;
  return completed_ == active_.size();
}

int Batch::conclude(Active& active, MPI_Status* status) {
  deliver(active.operation->status(), status);
  if (effect_ == Effect::peek) return MPI_SUCCESS;
  const int error = active.operation->conclude();
  release(active);
  return error;
}

void Batch::conclude_among(Active& active, MPI_Status* statuses, int position, int length,
                           Errors& errors) {
  Operation& operation = *active.operation;
  deliver(operation.status(), status_at(statuses, position));
  const int error = effect_ == Effect::complete ? operation.error() : MPI_SUCCESS;
  merge_result(errors.result, error, statuses, position, length);
  if (effect_ == Effect::peek) return;
  const Failure* const failure = operation.conclude_quietly();
  if (failure == nullptr && error != MPI_SUCCESS) errors.has_handler_run = true;
  // Its handle keeps the communicator alive until the handler has run.
  if (failure != nullptr && errors.first == nullptr) {
    errors.first = &active;
    errors.failure = *failure;
    return;
  }
  release(active);
}

void Batch::release(Active& active) {
  if (active.operation->call.is_persistent()) return;
  active.operation.reset();
  free_tracked(&handles_[active.index]);
}

int Batch::raise_once(Errors& errors) {
  if (errors.first == nullptr) return errors.result;
  const Operation& operation = *errors.first->operation;
  if (!errors.has_handler_run) {
    operation.raise(operation.call.name, errors.failure,
                    quirk::kHandlerGetsFirstError ? errors.failure.error : MPI_ERR_IN_STATUS);
  }
  release(*errors.first);
  return errors.result;
}

}  // namespace sluice::request
