// The calls that take requests. Sluice answers for its own, and the MPI for the rest.
#pragma once

#include "progress/async.hpp"
#include "request/operation.hpp"

namespace sluice {

[[gnu::always_inline]] inline bool nothing_is_tracked(const auto& call) {
  if (tracked_count.load(std::memory_order_relaxed) == 0) return true;
  if constexpr (requires { requires std::is_same_v<decltype(call.handle), MPI_Request*>; }) {
    return call.handle != nullptr && tracked_like(*call.handle) == 0;
  } else if constexpr (requires { call.handles; }) {
    return call.handles != nullptr &&
           std::all_of(call.handles, call.handles + std::max(call.length, 0),
                       [](MPI_Request handle) { return tracked_like(handle) == 0; });
  }
  return false;
}

namespace request {

int wait(Call<args::Wait> call);
int test(Call<args::Test> call);
int peek(Call<args::GetStatus> call);

int is_complete(Call<args::RequestIsComplete> call);
int progress_stream(Call<args::StreamProgress> call);

int wait_any(Call<args::Waitany> call);
int test_any(Call<args::Testany> call);
int peek_any(Call<args::Testany> call);

int wait_all(Call<args::Waitall> call);
int test_all(Call<args::Testall> call);
int peek_all(Call<args::Testall> call);

int wait_some(Call<args::Waitsome> call);
int test_some(Call<args::Waitsome> call);
int peek_some(Call<args::Waitsome> call);

int start(Call<args::Start> call);
int start_all(Call<args::Startall> call);
int cancel(Call<args::Start> call);
int free(Call<args::Start> call);

int free_type(Call<args::TypeFree> call);
int free_op(Call<args::OpFree> call);

}  // namespace request
}  // namespace sluice
