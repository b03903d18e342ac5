// The address space. One file is mapped twice: the front, whose addresses programs get and which
// faults unless the CPU may touch that kind of memory, and the back, through which copies go.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "driver.h"

namespace standin {
namespace {

// The same in every process, so that a displacement in a dynamic window shows its kind.
constexpr Range kFront{0x2000'0000'0000, std::size_t{32} << 30};
constexpr std::intptr_t kToBack = std::intptr_t{1} << 40;
constexpr std::size_t kPage = 4096;
constexpr int kPoison = 0xDB;

auto& reserved = *new std::map<CUdeviceptr, std::size_t>;
auto& allocations = *new std::map<CUdeviceptr, Allocation>;

void* pointer_to(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

void map_once() {
  static const int file = memfd_create("stand-in driver", MFD_CLOEXEC);
  const auto map = [](CUdeviceptr start, int protection) {
    return mmap(pointer_to(start), kFront.bytes, protection, MAP_SHARED | MAP_NORESERVE, file, 0) ==
           pointer_to(start);
  };
  static const bool mapped = ftruncate(file, kFront.bytes) == 0 && map(kFront.start, PROT_NONE) &&
                             map(kFront.start + kToBack, PROT_READ | PROT_WRITE);
  if (!mapped) {
    die("could not map the devices' memory");
  }
}

bool is_pinned(const Allocation& allocation) {
  return allocation.on_host() && !allocation.faults();
}

void protect(const Allocation& allocation, int protection) {
  if (allocation.kind == Kind::managed || allocation.kind == Kind::pinned ||
      (allocation.faults() && setting("STANDIN_REACHABLE", 0) != 0)) {
    mprotect(pointer_to(allocation.range.start), allocation.range.bytes, protection);
  }
}

}  // namespace

std::size_t total_memory() { return setting("STANDIN_MEMORY", kFront.bytes); }

std::size_t free_memory() {
  std::size_t taken = 0;
  for (const auto& [start, allocation] : allocations) {
    taken += allocation.on_host() ? 0 : allocation.range.bytes;
  }
  return total_memory() - std::min(taken, total_memory());
}

// First fit, so that a freed address comes back at once, as whatever kind is asked for next.
Range reserve(std::size_t bytes) {
  map_once();
  require(bytes > 0);
  require(bytes < kFront.bytes, CUDA_ERROR_OUT_OF_MEMORY);
  const std::size_t with_guard =
      (bytes + kPage - 1) / kPage * kPage + setting("STANDIN_GUARD_PAGES", 1) * kPage;
  CUdeviceptr start = kFront.start + kPage;
  for (const auto& [taken, length] : reserved) {
    if (start + with_guard <= taken) {
      break;
    }
    start = taken + length;
  }
  require(start + with_guard <= kFront.end(), CUDA_ERROR_OUT_OF_MEMORY);
  reserved[start] = with_guard;
  return {start, bytes};
}

void unreserve(Range range) { require(reserved.erase(range.start) == 1); }

void add(Allocation allocation) {
  const Range range = allocation.range;
  if (is_pinned(allocation)) {
    counter("pinned bytes") += static_cast<std::int64_t>(range.bytes);
    counter("most pinned bytes") = std::max(counter("most pinned bytes"), counter("pinned bytes"));
  }
  if (allocation.kind != Kind::registered) {
    std::memset(bytes_at(range.start), kPoison, range.bytes);
  }
  protect(allocation, PROT_READ | PROT_WRITE);
  allocation.id = ++counter("allocations");
  allocations[range.start] = allocation;
}

void remove(Range range) {
  const Allocation allocation = allocations.extract(range.start).mapped();
  counter("pinned bytes") -= is_pinned(allocation) ? static_cast<std::int64_t>(range.bytes) : 0;
  protect(allocation, PROT_NONE);
  if (allocation.context != nullptr || allocation.kind == Kind::pooled) {
    reserved.erase(range.start);
  }
}

void remove_all_of(CUcontext context) {
  for (const auto& [start, allocation] : std::map(allocations)) {
    if (allocation.context == context) {
      remove(allocation.range);
    }
  }
}

Allocation* find(CUdeviceptr address) {
  auto after = allocations.upper_bound(address);
  return after != allocations.begin() && (--after)->second.range.end() > address ? &after->second
                                                                                 : nullptr;
}

Allocation& starting_at(CUdeviceptr address) {
  const auto found = allocations.find(address);
  require(found != allocations.end());
  return found->second;
}

bool any_allocation_in(Range range) {
  auto after = allocations.lower_bound(range.end());
  return after != allocations.begin() && (--after)->second.range.meets(range);
}

char* bytes_at(CUdeviceptr address) {
  return static_cast<char*>(pointer_to(address)) + (kFront.meets({address, 1}) ? kToBack : 0);
}

}  // namespace standin

using namespace standin;

bool standin_owns(const void* address) { return kFront.meets({address_of(address), 1}); }

bool standin_on_device(const void* address) {
  const auto lock = lock_driver();
  const Allocation* const allocation = find(address_of(address));
  return allocation != nullptr && allocation->faults();
}

std::intptr_t standin_aperture() {
  const auto lock = lock_driver();
  finish_before_freeing({});
  return kToBack;
}
