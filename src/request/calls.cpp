#include "request/calls.hpp"

#include <algorithm>
#include <optional>

#include "datatype/decode.hpp"
#include "request/batch.hpp"

namespace sluice::request {
namespace {

using Effect = Batch::Effect;

// Repeats attempt(&done) until it is done or fails.
template <class Attempt>
int wait_by(const auto& call, const Batch& batch, Attempt attempt) {
  if (batch.is_plain()) return call.forward();
  int result = MPI_SUCCESS;
  progress_until([&] {
    int done = 0;
    result = attempt(&done);
    return done != 0 || result != MPI_SUCCESS;
  });
  return result;
}

// The same for a call that picks among its requests. A send that has been received should be among
// the complete ones, though its task may not have seen that yet.
template <class Attempt>
int choose_by(const auto& call, const Batch& batch, Attempt attempt) {
  if (!batch.is_plain()) progress();
  return wait_by(call, batch, attempt);
}

template <class Attempt>
int test_by(const auto& call, const Batch& batch, Attempt attempt) {
  if (batch.is_plain() && call.support == Support::native) return call.forward();
  progress();
  return attempt();
}

// Among thousands of requests, a Batch would cost far more than the one that is due. That is
// usually among the oldest.
std::optional<int> soon_complete(const auto& call, int rounds) {
  constexpr int kOldest = 64;
  if (call.length <= kOldest || call.handles == nullptr) return std::nullopt;
  std::vector<std::pair<int, std::shared_ptr<Operation>>> oldest;
  for (int i = 0, seen = 0; i < call.length && seen < kOldest; ++i) {
    if (call.handles[i] == MPI_REQUEST_NULL) continue;
    ++seen;
    auto operation = tracked(call.handles[i]);
    if (!operation || !operation->is_active()) continue;
    if (operation->has_completed()) return i;
    oldest.emplace_back(i, std::move(operation));
  }
  while (!oldest.empty() && rounds-- > 0) {
    if (!run_round()) continue;
    for (const auto& [index, operation] : oldest) {
      if (operation->has_completed()) return index;
    }
  }
  return std::nullopt;
}

int complete_one_of(const auto& call, int index, Effect effect) {
  int flag = 0;
  const int result =
      Batch(1, &call.handles[index], effect).test_any(call.index, &flag, call.result);
  *call.index = index;
  return result;
}

int any(const Call<args::Testany>& call, Effect effect) {
  if (const auto index = soon_complete(call, 1)) {
    *call.flag = 1;
    return complete_one_of(call, *index, effect);
  }
  Batch batch(call.length, call.handles, effect);
  return test_by(call, batch, [&] { return batch.test_any(call.index, call.flag, call.result); });
}

int all(const Call<args::Testall>& call, Effect effect) {
  Batch batch(call.length, call.handles, effect);
  return test_by(call, batch, [&] { return batch.test_all(call.flag, call.results); });
}

int some(const Call<args::Waitsome>& call, Effect effect) {
  Batch batch(call.length, call.handles, effect);
  return test_by(call, batch,
                 [&] { return batch.test_some(call.completed, call.indices, call.results); });
}

int one(const auto& call, MPI_Request* handle, Effect effect) {
  Batch batch(1, handle, effect);
  int index = 0;
  return test_by(call, batch, [&] { return batch.test_any(&index, call.flag, call.result); });
}

std::shared_ptr<Operation> operation_at(const MPI_Request* handle) {
  return handle != nullptr ? tracked(*handle) : nullptr;
}

int start_one(const char* name, MPI_Request* handle) {
  const auto operation = operation_at(handle);
  if (!operation) return real::Start(handle);
  if (!operation->call.is_persistent() || operation->is_active()) {
    return operation->raise(name, {MPI_ERR_REQUEST, ""});
  }
  operation->start();
  return MPI_SUCCESS;
}

}  // namespace

int wait(Call<args::Wait> call) {
  if (call.handle != nullptr && !tracked(*call.handle) && program_must_poll()) {
    return wait_with_progress(call.handle, call.result);
  }
  Batch batch(1, call.handle);
  int index = 0;
  return wait_by(call, batch, [&](int* done) { return batch.test_any(&index, done, call.result); });
}

int test(Call<args::Test> call) { return one(call, call.handle, Effect::complete); }
int peek(Call<args::GetStatus> call) { return one(call, &call.handle, Effect::peek); }

// Its result is the answer. MPICH's hooks may call it, so it must not poll.
int is_complete(Call<args::RequestIsComplete> call) {
  const auto operation = tracked(call.handle);
  if (!operation) return call.forward();
  if (!operation->is_active()) return 1;
  MPI_Request real_request = operation->real_request;
  if (real_request != MPI_REQUEST_NULL && !is_complete_in_hook(real_request)) return 0;
  return operation->test() ? 1 : 0;
}

int progress_stream(Call<args::StreamProgress> call) {
  if (program_must_poll()) poll_now_and_then();
  return call.forward();
}

int wait_any(Call<args::Waitany> call) {
  // For about as long as the Batch would take to make.
  if (const auto index = soon_complete(call, call.length / 64)) {
    return complete_one_of(call, *index, Effect::complete);
  }
  Batch batch(call.length, call.handles);
  return choose_by(call, batch,
                   [&](int* done) { return batch.test_any(call.index, done, call.result); });
}

int test_any(Call<args::Testany> call) { return any(call, Effect::complete); }
int peek_any(Call<args::Testany> call) { return any(call, Effect::peek); }

int wait_all(Call<args::Waitall> call) {
  Batch batch(call.length, call.handles);
  return wait_by(call, batch, [&](int* done) { return batch.test_all(done, call.results, true); });
}

int test_all(Call<args::Testall> call) { return all(call, Effect::complete); }
int peek_all(Call<args::Testall> call) { return all(call, Effect::peek); }

int wait_some(Call<args::Waitsome> call) {
  Batch batch(call.length, call.handles);
  return choose_by(call, batch, [&](int* done) {
    const int result = batch.test_some(call.completed, call.indices, call.results);
    *done = *call.completed;
    return result;
  });
}

int test_some(Call<args::Waitsome> call) { return some(call, Effect::complete); }
int peek_some(Call<args::Waitsome> call) { return some(call, Effect::peek); }

int start(Call<args::Start> call) { return start_one(call.name, call.handle); }

int start_all(Call<args::Startall> call) {
  require(call.length > 0 && call.handles != nullptr, MPI_ERR_ARG);
  if (std::none_of(call.handles, call.handles + call.length, tracked)) return call.forward();
  for (int i = 0; i < call.length; ++i) pass_on(start_one(call.name, &call.handles[i]));
  return MPI_SUCCESS;
}

int cancel(Call<args::Start> call) {
  const auto operation = operation_at(call.handle);
  if (!operation) return call.forward();
  operation->cancel();
  return MPI_SUCCESS;
}

int free(Call<args::Start> call) {
  if (!operation_at(call.handle)) return call.forward();
  free_tracked(call.handle);
  return MPI_SUCCESS;
}

int free_type(Call<args::TypeFree> call) {
  return free_unless_pinned(Pin::Kind::datatype, call.handle, MPI_DATATYPE_NULL, free_with_layout);
}

int free_op(Call<args::OpFree> call) {
  return free_unless_pinned(Pin::Kind::op, call.handle, MPI_OP_NULL, real::Op_free);
}

}  // namespace sluice::request
