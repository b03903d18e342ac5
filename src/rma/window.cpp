#include "rma/window.hpp"

#include <cstring>
#include <unordered_map>

#include "mpi/failure.hpp"

namespace sluice::rma {
namespace {

auto& windows() { return immortal<std::unordered_map<MPI_Win, std::unique_ptr<Window>>>(); }

}  // namespace

struct Window::Exposure {
  Key window;
  News news;
  int rank;
  Region region;
  std::uint64_t fences;
};

// Kept by key, since it may arrive before this rank has made the window.
struct Window::Hearsay {
  struct Target {
    std::vector<Region> regions;
    std::uint64_t fences = 0;
  };

  static auto& all() { return immortal<std::unordered_map<Key, Hearsay>>(); }

  std::unordered_map<int, Target> targets;
  Count unanswered = 0;
};

const bool Window::kListens = (Channel::on_exposure = hear) != nullptr;

void Window::set_group(std::shared_ptr<Communicator> communicator) {
  communicator_ = std::move(communicator);
  key_ = communicator_->next_key();
}

Window::~Window() {
  const Lock lock;
  Hearsay::all().erase(key_);
}

Window::Hearsay& Window::hearsay() const { return Hearsay::all()[key_]; }

const Mirror& Window::add_mirror(Count device, Count size) {
  const Mirror& mirror = mirrors.emplace_back(device, size);
  mirror.refresh();
  hearsay().unanswered += communicator_->shape.size;
  tell_all(News::added, mirror.region());
  return mirror;
}

void Window::remove_mirror(const Mirror& mirror) {
  hearsay().unanswered += communicator_->shape.size;
  tell_all(News::removed, mirror.region());
  mirrors.remove_if([&](const Mirror& other) { return &other == &mirror; });
}

void Window::announce_fence() { tell_all(News::fenced, {}); }

void Window::tell_all(News news, const Region& region) {
  const Exposure exposure{key_, news, communicator_->shape.rank, region, fences};
  for (int rank = 0; rank < communicator_->shape.size; ++rank) {
    communicator_->channel->post_exposure(communicator_->member(rank), &exposure, sizeof exposure);
  }
}

void Window::hear(Channel& channel, const Letter& letter, int sender) {
  Exposure exposure{};
  std::memcpy(&exposure, letter.text.data(), sizeof exposure);
  // The last fence may be heard of after the window is gone.
  if (exposure.news == News::fenced && !Hearsay::all().contains(exposure.window)) return;
  Hearsay& hearsay = Hearsay::all()[exposure.window];
  if (exposure.news == News::heard) {
    --hearsay.unanswered;
    return;
  }
  Hearsay::Target& target = hearsay.targets[exposure.rank];
  target.fences = exposure.fences;
  if (exposure.news == News::fenced) return;
  if (exposure.news == News::added) {
    target.regions.push_back(exposure.region);
    gpu::matter_from_now_on();
  } else {
    std::erase_if(target.regions,
                  [&](const Region& region) { return region.host == exposure.region.host; });
  }
  exposure.news = News::heard;
  channel.post_exposure(sender, &exposure, sizeof exposure);
}

bool Window::is_heard() const { return hearsay().unanswered == 0; }

Count Window::mirrors_known() const { return std::ssize(hearsay().targets); }

std::optional<Region> Window::mirror_at(int rank, Count address) const {
  if (!has_mirrors_at(rank)) return std::nullopt;
  for (const Region& region : hearsay().targets[rank].regions) {
    if (!is_dynamic || (address >= region.device && address < region.device + region.size)) {
      return region;
    }
  }
  return std::nullopt;
}

bool Window::has_mirrors_at(int rank) const {
  return communicator_ && hearsay().targets.contains(rank);
}

bool Window::is_ready(int rank) const { return hearsay().targets[rank].fences >= fences; }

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

void forget_windows() { windows().clear(); }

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
