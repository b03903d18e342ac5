#include "rma/window.hpp"

#include <cstring>
#include <unordered_map>

#include "mpi/failure.hpp"

namespace sluice::rma {
namespace {

auto& windows() { return immortal<std::unordered_map<MPI_Win, std::unique_ptr<Window>>>(); }

// Attaching does not wait for its bar to be heard of, but the notice leaves before the address.
void hear_of_bars() {
  if (gpu::has_partial_rma_support()) progress();
}

}  // namespace

struct Window::Exposure {
  Key window;
  News news;
  int rank;
  Region region;
  std::uint64_t fences;
};

// Kept by key, since it may arrive before this rank has made the window.
struct Window::RemoteState {
  struct Target {
    std::vector<Region> regions;
    std::uint64_t fences = 0;
  };

  static auto& all() { return immortal<std::unordered_map<Key, RemoteState>>(); }

  std::unordered_map<int, Target> targets;
  std::unordered_map<int, std::vector<Region>> barred;
  Count unanswered = 0;
};

void Window::set_group(std::shared_ptr<Communicator> communicator) {
  communicator_ = std::move(communicator);
  key_ = communicator_->next_key();
}

Window::~Window() {
  const Lock lock;
  RemoteState::all().erase(key_);
}

Window::RemoteState& Window::remote_state() const { return RemoteState::all()[key_]; }

void Window::listen() const {
  for (int rank = 0; rank < communicator_->shape.size; ++rank) {
    channel().listen_to(communicator_->member(rank));
  }
}

const Mirror& Window::add_mirror(Count device, Count size) {
  const Mirror& mirror = mirrors.emplace_back(device, size);
  mirror.refresh();
  tell_all(News::added, mirror.region());
  return mirror;
}

void Window::remove_mirror(const Mirror& mirror) {
  tell_all(News::removed, mirror.region());
  mirrors.remove_if([&](const Mirror& other) { return &other == &mirror; });
}

void Window::bar_accumulates(Count address, Count size) {
  own_bars_.push_back(address);
  tell_all(News::barred, {.device = address, .size = size});
}

void Window::lift_bar(Count address) {
  if (std::erase(own_bars_, address) > 0) tell_all(News::lifted, {.device = address});
}

void Window::announce_fence() { tell_all(News::fenced, {}); }

void Window::tell_all(News news, const Region& region) {
  if (news != News::fenced) remote_state().unanswered += communicator_->shape.size;
  const Exposure exposure{key_, news, communicator_->shape.rank, region, fences};
  for (int rank = 0; rank < communicator_->shape.size; ++rank) {
    communicator_->channel->post_exposure(communicator_->member(rank), &exposure, sizeof exposure);
  }
}

void Window::hear(Channel& channel, const Letter& letter, int sender) {
  Exposure exposure{};
  std::memcpy(&exposure, letter.text.data(), sizeof exposure);
  // The last fence may be heard of after the window is gone.
  if (exposure.news == News::fenced && !RemoteState::all().contains(exposure.window)) return;
  RemoteState& remote_state = RemoteState::all()[exposure.window];
  if (exposure.news == News::heard) {
    --remote_state.unanswered;
    return;
  }
  const bool is_of_mirror = exposure.news != News::barred && exposure.news != News::lifted;
  if (is_of_mirror) remote_state.targets[exposure.rank].fences = exposure.fences;
  if (exposure.news == News::fenced) return;
  auto& regions = is_of_mirror ? remote_state.targets[exposure.rank].regions
                               : remote_state.barred[exposure.rank];
  if (exposure.news == News::added || exposure.news == News::barred) {
    regions.push_back(exposure.region);
    gpu::matter_from_now_on();
  } else {
    std::erase_if(regions,
                  [&](const Region& region) { return region.device == exposure.region.device; });
  }
  exposure.news = News::heard;
  channel.post_exposure(sender, &exposure, sizeof exposure);
}

bool Window::is_heard() const { return !communicator_ || remote_state().unanswered == 0; }

std::optional<Region> Window::region_at(const std::vector<Region>& regions, Count address) const {
  for (const Region& region : regions) {
    if (!is_dynamic || (address >= region.device && address < region.device + region.size)) {
      return region;
    }
  }
  return std::nullopt;
}

std::optional<Region> Window::mirror_at(int rank, Count address) const {
  if (!has_mirrors_at(rank)) return std::nullopt;
  return region_at(remote_state().targets[rank].regions, address);
}

bool Window::bars_accumulates(int rank, Count address) const {
  if (!communicator_) return false;
  const auto found = remote_state().barred.find(rank);
  return found != remote_state().barred.end() && region_at(found->second, address);
}

bool Window::has_mirrors_at(int rank) const {
  return communicator_ && remote_state().targets.contains(rank);
}

bool Window::is_ready(int rank) const { return remote_state().targets[rank].fences >= fences; }

StagedOrigins Window::take_staged(int target) {
  StagedOrigins taken;
  for (auto next = staged.begin(); next != staged.end();) {
    const auto entry = next++;
    if (target == MPI_ANY_SOURCE || entry->target == target)
      taken.splice(taken.end(), staged, entry);
  }
  return taken;
}

Window& window_of(MPI_Win handle) {
  std::unique_ptr<Window>& window = windows()[handle];
  if (!window) window = std::make_unique<Window>();
  return *window;
}

void remember_window(MPI_Win handle, std::unique_ptr<Window> window) {
  windows()[handle] = std::move(window);
}

std::unique_ptr<Window> forget_window(MPI_Win handle) {
  auto entry = windows().extract(handle);
  return entry ? std::move(entry.mapped()) : nullptr;
}

void forget_windows(Lifetime lifetime) {
  std::erase_if(windows(), [&](const auto& entry) {
    return entry.second && entry.second->ends_with(lifetime);
  });
}

void require_accumulates(MPI_Win handle, int rank, Count address) {
  hear_of_bars();
  const Lock lock;
  if (!window_of(handle).bars_accumulates(rank, address)) return;
  throw Failure{
      MPI_ERR_UNSUPPORTED_OPERATION,
      text("rank ", rank,
           "'s window is in GPU memory, to which Open MPI cannot accumulate.\nSet "
           "SLUICE_GPU=stage, and synchronise with MPI_Win_fence or post/start/complete/wait. If "
           "your build of Open MPI can, set SLUICE_GPU=direct.")};
}

bool takes_device_origins(MPI_Win handle, int rank, Count address) {
  hear_of_bars();
  const Lock lock;
  const Window& window = window_of(handle);
  return gpu::has_partial_rma_support() ? window.bars_accumulates(rank, address)
                                        : !window.has_mirrors_at(rank);
}

void complete_operations(MPI_Win handle, int target, const std::function<int()>& real_call) {
  StagedOrigins staged;
  if (gpu::may_matter()) {
    const Lock lock;
    staged = window_of(handle).take_staged(target);
  }
  if (const int result = real_call(); result != MPI_SUCCESS) {
    const Lock lock;
    window_of(handle).staged.splice(window_of(handle).staged.begin(), staged);
    throw Reported{result};
  }
  for (const StagedOrigin& origin : staged) {
    if (origin.is_result) origin.stage.store();
  }
}

}  // namespace sluice::rma
