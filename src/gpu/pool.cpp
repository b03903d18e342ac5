#include "gpu/pool.hpp"

#include <sys/mman.h>

#include <atomic>
#include <map>
#include <mutex>
#include <new>
#include <utility>
#include <vector>

#include "settings/settings.hpp"

namespace sluice::gpu {
namespace {

constexpr Count kSlab = 16 * kMiB;
constexpr Count kAlignment = 256;

std::atomic<Count> bytes_staged = 0;

Count map_pages(Count size) {
  void* const pages = mmap(nullptr, std::max<Count>(size, 1), PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  return address_of(pages);
}

using Owner = std::pair<Runtime*, Count>;

// The pages are Sluice's own and only registered with the driver, so they survive a device reset.
// That unpins them, so they serve only the context that pinned them, which has no copy under way.
struct Slab {
  enum class Pinning { untried, done, refused };

  Span span;
  std::map<Count, Count> gaps;  // From first to last address.
  Owner owner;
  Pinning pinning = Pinning::untried;

  // Another may have it once it is idle and no longer pinned.
  bool serves(const Owner& wanted) {
    if (owner == wanted) return true;
    const bool is_idle =
        gaps.size() == 1 && gaps.begin()->first == span.first && gaps.begin()->second == span.last;
    if (!is_idle || (pinning == Pinning::done && is_still_pinned())) return false;
    owner = wanted;
    pinning = Pinning::untried;
    return true;
  }

  [[nodiscard]] bool is_still_pinned() const { return owner.first->is_still_pinned(span.first); }

  // 0 if there is no room.
  Count take(Count size) {
    const auto gap = std::find_if(gaps.begin(), gaps.end(), [size](const auto& candidate) {
      return candidate.second - candidate.first >= size;
    });
    if (gap == gaps.end()) return 0;
    const auto [first, last] = *gap;
    gaps.erase(gap);
    if (first + size < last) gaps[first + size] = last;
    return first;
  }

  void give_back(Count first, Count last) {
    if (const auto next = gaps.extract(last)) last = next.mapped();
    const auto after = gaps.lower_bound(first);
    const bool joins = after != gaps.begin() && std::prev(after)->second == first;
    gaps[joins ? std::prev(after)->first : first] = last;
  }

  // A reset unpins it. Only a long copy gains enough from pinning to pay for asking about that.
  void pin_for(Count size, const Place& place) {
    constexpr Count kLongCopy = 64 * kKiB;
    if (pinning == Pinning::untried ||
        (pinning == Pinning::done && size >= kLongCopy && !is_still_pinned())) {
      pinning = place.runtime->pin(span, place) ? Pinning::done : Pinning::refused;
    }
  }
};

class Pool {
 public:
  Count take(Count size, const Place& place) {
    const Owner owner{place.runtime, place.runtime->pin_owner(place)};
    const std::lock_guard guard(mutex_);
    for (std::size_t i = 0; i < slabs_.size() || grow(size, owner); ++i) {
      if (!slabs_[i].serves(owner)) continue;
      slabs_[i].pin_for(size, place);
      if (const Count address = slabs_[i].take(size)) return address;
    }
    return 0;
  }

  void give_back(Count address, Count size) {
    const std::lock_guard guard(mutex_);
    for (Slab& slab : slabs_) {
      if (address >= slab.span.first && address < slab.span.last) {
        slab.give_back(address, address + size);
      }
    }
  }

 private:
  bool grow(Count wanted, const Owner& owner) {
    const Count size = std::min(kSlab, settings().gpu_pool - size_);
    if (size < wanted) return false;
    const Count first = map_pages(size);
    slabs_.push_back({{first, first + size}, {{first, first + size}}, owner});
    size_ += size;
    return true;
  }

  std::mutex mutex_;
  std::vector<Slab> slabs_;
  Count size_ = 0;
};

}  // namespace

HostMemory::HostMemory(Count size) : size_(size), address_(map_pages(size)) {}

HostMemory::HostMemory(Count size, const Place& place)
    : size_((size / kAlignment + (size % kAlignment != 0 || size == 0 ? 1 : 0)) * kAlignment) {
  // The span of a sparse datatype can exceed the machine's memory.
  if (size_ > kSlab) {
    address_ = map_pages(size_);
    return;
  }
  address_ = place.is_device ? immortal<Pool>().take(size_, place) : 0;
  source_ = address_ != 0 ? Source::pool : Source::heap;
  if (source_ == Source::heap) address_ = address_of(new char[size_]);
  bytes_staged += size_;
}

HostMemory::~HostMemory() {
  if (source_ == Source::mapping) {
    munmap(pointer_to(address_), std::max<Count>(size_, 1));
    return;
  }
  bytes_staged -= size_;
  if (source_ == Source::pool) {
    immortal<Pool>().give_back(address_, size_);
  } else {
    delete[] static_cast<char*>(pointer_to(address_));
  }
}

bool pool_has_room_for(Count bytes) { return bytes_staged + bytes <= settings().gpu_pool; }

}  // namespace sluice::gpu
