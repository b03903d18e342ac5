// The back end's own operator new, which nothing outside it sees. A split message makes and frees a
// dozen small objects, and malloc would give their pages back to the system after every exchange.
//
// Freed blocks wait in a list for their size. Each came from malloc, so free() may take any of
// them.
#include <array>
#include <atomic>
#include <cstdlib>
#include <new>

#include "base/count.hpp"

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

namespace sluice::recycling {
namespace {

constexpr std::size_t kStep = 32;
constexpr std::size_t kLargest = 2 * kKiB;
constexpr std::size_t kMostKept = 64 * kMiB;

struct Spare {
  Spare* next;
};

// Who finds it in use goes to malloc, so no thread ever waits for it.
struct Store {
  std::atomic_flag is_in_use;
  std::size_t bytes = 0;
  std::array<Spare*, kLargest / kStep + 1> lists{};
};

constinit Store store;

std::size_t steps_in(std::size_t size) { return size / kStep + 1; }

void* take(std::size_t steps) {
  if (store.is_in_use.test_and_set(std::memory_order_acquire)) return nullptr;
  Spare* const spare = store.lists[steps];
  if (spare != nullptr) {
    store.lists[steps] = spare->next;
    __builtin_prefetch(spare->next);
    store.bytes -= steps * kStep;
  }
  store.is_in_use.clear(std::memory_order_release);
  return spare;
}

bool keep(void* block, std::size_t steps) {
  if (store.is_in_use.test_and_set(std::memory_order_acquire)) return false;
  const bool has_room = store.bytes < kMostKept;
  if (has_room) {
    store.lists[steps] = new (block) Spare{store.lists[steps]};
    store.bytes += steps * kStep;
  }
  store.is_in_use.clear(std::memory_order_release);
  return has_room;
}

}  // namespace
}  // namespace sluice::recycling

void* operator new(std::size_t size) {
  using namespace sluice::recycling;
  void* block = size < kLargest ? take(steps_in(size)) : nullptr;
  if (block == nullptr) block = std::malloc(size < kLargest ? steps_in(size) * kStep : size);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void operator delete(void* block) noexcept { std::free(block); }

void operator delete(void* block, std::size_t size) noexcept {
  using namespace sluice::recycling;
  if (block == nullptr || size >= kLargest || !keep(block, steps_in(size))) std::free(block);
}

#endif
