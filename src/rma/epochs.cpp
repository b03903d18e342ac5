// Makes and synchronises windows, which is when staged results and mirrors are brought up to date.
#include <array>
#include <climits>

#include "comm/channels.hpp"
#include "mpi/failure.hpp"
#include "mpi/quirks.hpp"
#include "progress/async.hpp"
#include "rma/calls.hpp"
#include "rma/window.hpp"
#include "wrapped/sizes.hpp"

namespace sluice::rma {
namespace {

gpu::Place place_of(const void* base, Count size) {
  return size > 0 && gpu::driver_is_loaded() ? gpu::locate(address_of(base)) : gpu::Place{};
}

bool needs_mirror(const void* base, Count size) {
  const gpu::Place place = place_of(base, size);
  return gpu::stages(gpu::Path::ordinary, place) && gpu::is_beyond_the_mpi(place);
}

// Origins have to hear of device memory, which they do only in a job that may have some.
void require_listeners(const Window& window, const void* base, Count size) {
  if (window.channel().may_have_gpus || !gpu::is_beyond_the_mpi(place_of(base, size)) ||
      !gpu::stages(gpu::Path::host_only))
    return;
  throw Failure{MPI_ERR_WIN,
                "this window is in GPU memory, but MPI_Init found no sign of a GPU on any host. "
                "Set SLUICE_GPU=stage."};
}

std::unique_ptr<Window> window_over(const auto& call) {
  auto window = std::make_unique<Window>();
  window->set_group(communicator_for(call.name, call.comm, false));
  return window;
}

// Nonblocking, since other ranks may wait for this one to hear of their memory before they join.
template <std::size_t Length>
auto greatest_on(MPI_Comm comm, std::array<std::int64_t, Length> values) {
  MPI_Request request = MPI_REQUEST_NULL;
  pass_on(
      real::Iallreduce(MPI_IN_PLACE, values.data(), Length, MPI_INT64_T, MPI_MAX, comm, &request));
  pass_on(wait_with_progress(&request));
  return values;
}

// A CUDA-aware MPI may still refuse device memory for a window, and says so only when it is tried.
// Managed memory that the MPI can reach needs nothing but the GPU limit.
enum Memory { on_host, managed, on_device, on_trial };

Memory kind_of(const void* base, Count size) {
  const gpu::Place place = place_of(base, size);
  if (!place.is_device) return on_host;
  if (!gpu::is_beyond_the_mpi(place)) return managed;
  const bool is_trusted = !gpu::stages(gpu::Path::ordinary, place);
  return is_trusted && gpu::stages(gpu::Path::host_only) ? on_trial : on_device;
}

// Returns the most demanding kind of memory that any rank brings. Knowing the ranks' unit spares
// the chunks their derived types, which is worth a message only where many calls are split.
Memory compare_notes(const auto& call, Window& window, Memory own) {
  const auto communicator = recall(call.comm);
  if (!communicator ||
      !(communicator->channel->may_have_gpus || communicator->limits().are_lowered()))
    return on_host;
  const auto greatest = greatest_on<3>(call.comm, {call.unit, -call.unit, own});
  const Lock lock;
  window.unit = greatest[0] == -greatest[1] ? greatest[0] : 0;
  window.has_device_memory = greatest[2] != on_host;
  return static_cast<Memory>(greatest[2]);
}

// For the guard on displacements that wrapped.
void share_extents(const auto& call, Window& window) {
  const auto communicator = recall(call.comm);
  if (!communicator || !communicator->channel->may_unwrap) return;
  if (greatest_on<1>(call.comm, {call.size})[0] <= INT_MAX) return;
  const Window::Extent own{call.size, call.unit};
  std::vector<Window::Extent> all(Shape::of(call.comm).size);
  MPI_Request request = MPI_REQUEST_NULL;
  pass_on(real::Iallgather(&own, 2, MPI_INT64_T, all.data(), 2, MPI_INT64_T, call.comm, &request));
  pass_on(wait_with_progress(&request));
  const Lock lock;
  window.extents = std::move(all);
}

// These two make the call, and keep a failure from the program's error handler.
bool is_accepted(Call<args::WinCreate> call) {
  pass_on(real::Comm_split(call.comm, 0, 0, &call.comm));
  real::Comm_set_errhandler(call.comm, MPI_ERRORS_RETURN);
  const int accepted = call.forward() == MPI_SUCCESS ? 1 : 0;
  const auto [by_some, not_by_all] = greatest_on<2>(call.comm, {accepted, 1 - accepted});
  real::Comm_free(&call.comm);
  if (by_some != not_by_all) return accepted != 0;
  throw Failure{MPI_ERR_WIN,
                "the MPI made this window, which has GPU memory, on only some ranks. Set "
                "SLUICE_GPU=stage."};
}

bool is_accepted(const Call<args::WinAttach>& call) {
  MPI_Errhandler handler{};
  pass_on(real::Win_get_errhandler(call.win, &handler));
  real::Win_set_errhandler(call.win, MPI_ERRORS_RETURN);
  const int result = call.forward();
  real::Win_set_errhandler(call.win, handler);
  real::Errhandler_free(&handler);
  return result == MPI_SUCCESS;
}

void replace_by_mirror(auto& call, Window& window) {
  const Lock lock;
  call.base = pointer_to(window.add_mirror(address_of(call.base), call.size).region().host);
  call.size *= 2;
}

void bar_accumulates_if_unserved(const auto& call, Window& window) {
  if (!gpu::cannot_accumulate_to(address_of(call.base))) return;
  const Lock lock;
  window.bar_accumulates(address_of(call.base), call.size);
}

// The record stays valid until the program frees the window.
Window& locked_lookup(MPI_Win handle) {
  const Lock lock;
  return window_of(handle);
}

int complete(const auto& call, int target) {
  complete_operations(call.win, target, [&] { return call.forward(); });
  return MPI_SUCCESS;
}

int count_locks(MPI_Win handle, int result, int change) {
  const Lock lock;
  if (result == MPI_SUCCESS) window_of(handle).locks += change;
  return result;
}

void for_each_mirror(MPI_Win handle, void (Mirror::*action)() const) {
  const Lock lock;
  for (const Mirror& mirror : window_of(handle).mirrors) (mirror.*action)();
}

}  // namespace

int create(Call<args::WinCreate> call) {
  if (call.support == Support::narrowed) narrow(call.unit);
  call.size = local::size_at(call, call.base, call.size, "window's memory");
  std::unique_ptr<Window> window = window_over(call);
  require_listeners(*window, call.base, call.size);
  share_extents(call, *window);
  const Memory own = kind_of(call.base, call.size);
  const Memory any = compare_notes(call, *window, own);
  if (const Lock lock; any >= on_device) window->listen();
  if (needs_mirror(call.base, call.size)) replace_by_mirror(call, *window);
  if (any == on_trial && is_accepted(call)) {
    if (own == on_trial) bar_accumulates_if_unserved(call, *window);
  } else {
    if (own == on_trial) replace_by_mirror(call, *window);
    pass_on(call.forward());
  }
  if (any >= on_device) {
    // No rank goes on before it has heard all the others.
    progress_until_locked([&] { return window->is_heard(); });
    greatest_on<1>(call.comm, {});
  }
  const Lock lock;
  remember_window(*call.made, std::move(window));
  return MPI_SUCCESS;
}

int allocate(Call<args::WinAllocate> call) {
  if (call.support == Support::narrowed) narrow(call.unit);
  call.size = local::size_to_allocate(call, call.size);
  pass_on(call.forward());
  share_extents(call, locked_lookup(*call.made));
  compare_notes(call, locked_lookup(*call.made), on_host);
  return MPI_SUCCESS;
}

int create_dynamic(Call<args::WinCreateDynamic> call) {
  std::unique_ptr<Window> window = window_over(call);
  pass_on(call.forward());
  // What a target has attached is not known, so it may be device memory.
  window->is_dynamic = true;
  window->has_device_memory = window->channel().may_have_gpus;
  window->unit = 1;
  const Lock lock;
  if (window->has_device_memory) {
    window->listen();
    keep_listening();
  }
  remember_window(*call.made, std::move(window));
  return MPI_SUCCESS;
}

// Origins name the device's address, and must know to turn it into the mirror's.
int attach(Call<args::WinAttach> call) {
  call.size = local::size_at(call, call.base, call.size, "window's memory");
  Window& window = locked_lookup(call.win);
  if (!window.is_dynamic) return call.forward();
  require_listeners(window, call.base, call.size);
  if (kind_of(call.base, call.size) != on_trial) {
    if (!needs_mirror(call.base, call.size)) return call.forward();
  } else if (is_accepted(call)) {
    bar_accumulates_if_unserved(call, window);
    return MPI_SUCCESS;
  }
  if (!has_async_progress) {
    throw Failure{
        MPI_ERR_RMA_ATTACH,
        "this MPI cannot serve GPU memory, and Sluice cannot mirror it without its helper "
        "thread. Unset SLUICE_PROGRESS_THREAD, or use MPI_Win_create."};
  }
  replace_by_mirror(call, window);
  const int result = call.forward();
  progress_until_locked([&] { return window.is_heard(); });
  return result;
}

int detach(Call<args::WinDetach> call) {
  Window& window = locked_lookup(call.win);
  const auto find = [&]() -> const Mirror* {
    const Lock lock;
    for (const Mirror& mirror : window.mirrors) {
      if (mirror.region().device == address_of(call.base)) return &mirror;
    }
    return nullptr;
  };
  const Mirror* const mirror = find();
  if (mirror == nullptr) {
    pass_on(call.forward());
    const Lock lock;
    window.lift_bar(address_of(call.base));
    return MPI_SUCCESS;
  }
  call.base = pointer_to(mirror->region().host);
  pass_on(call.forward());
  {
    const Lock lock;
    window.remove_mirror(*mirror);
  }
  progress_until_locked([&] { return window.is_heard(); });
  return MPI_SUCCESS;
}

int get_attribute(Call<args::WinGetAttr> call) {
  pass_on(call.forward());
  const Window& window = locked_lookup(call.win);
  if (window.is_dynamic || window.mirrors.empty()) return MPI_SUCCESS;
  const Region& region = window.mirrors.front().region();
  auto* const value = static_cast<const void**>(call.value);
  if (call.key == MPI_WIN_BASE) *value = pointer_to(region.device);
  if (call.key == MPI_WIN_SIZE) *value = &region.size;
  return MPI_SUCCESS;
}

int free(Call<args::WinFree> call) {
  require(call.handle != nullptr, MPI_ERR_ARG);
  // Forgotten first, as another thread may get the same handle at once.
  MPI_Win handle = *call.handle;
  const auto forget = [&] {
    const Lock lock;
    return forget_window(handle);
  };
  std::unique_ptr<Window> window = forget();
  // No news of the window may outlive it.
  if (window) progress_until_locked([&] { return window->is_heard(); });
  const int result = call.forward();
  {
    const Lock lock;
    if (result != MPI_SUCCESS) remember_window(handle, std::move(window));
    window.reset();
  }
  close_unused_channels();
  return result;
}

int fence(Call<args::WinFence> call) {
  complete(call, MPI_ANY_SOURCE);
  const Lock lock;
  Window& window = window_of(call.win);
  ++window.fences;
  if (window.mirrors.empty()) return MPI_SUCCESS;
  for_each_mirror(call.win, &Mirror::write_back);
  if ((call.assertion & MPI_MODE_NOSUCCEED) == 0) for_each_mirror(call.win, &Mirror::refresh);
  window.announce_fence();
  return MPI_SUCCESS;
}

int post(Call<args::WinPost> call) {
  for_each_mirror(call.win, &Mirror::refresh);
  return call.forward();
}

int wait(Call<args::WinAll> call) {
  int has_ended = 0;
  for (; has_ended == 0 && (is_busy || (quirk::kWindowsSkipHooks && work_may_come_unasked()));
       poll_now_and_then()) {
    pass_on(real::Win_test(call.win, &has_ended));
  }
  if (has_ended == 0) pass_on(call.forward());
  for_each_mirror(call.win, &Mirror::write_back);
  return MPI_SUCCESS;
}

int test(Call<args::WinTest> call) {
  pass_on(call.forward());
  if (*call.flag != 0) for_each_mirror(call.win, &Mirror::write_back);
  return MPI_SUCCESS;
}

int complete_all(Call<args::WinAll> call) { return complete(call, MPI_ANY_SOURCE); }
int complete_one(Call<args::WinOne> call) { return complete(call, call.target); }

int lock(Call<args::WinLock> call) { return count_locks(call.win, call.forward(), 1); }
int lock_all(Call<args::WinFence> call) { return count_locks(call.win, call.forward(), 1); }
int unlock(Call<args::WinOne> call) { return count_locks(call.win, complete_one(call), -1); }
int unlock_all(Call<args::WinAll> call) { return count_locks(call.win, complete_all(call), -1); }

}  // namespace sluice::rma
