// Notices when the program loads the CUDA driver, which is often long after Init. Sluice itself
// never loads or initialises it.
#pragma once

#include <atomic>

#include "base/count.hpp"

namespace sluice::gpu {

inline const void* const kUntripped = nullptr;
inline const void* const kTripped = &kTripped;

// Points to a word that is null while small calls need not care about GPUs. While Sluice waits for
// the driver, that is the link after the last library in the loader's list.
inline std::atomic<const void* const volatile*> tripwire = &kUntripped;

inline bool may_matter() { return *tripwire.load(std::memory_order_relaxed) != nullptr; }

void start_watching_for_driver();

// For a rank that has no GPU itself, but whose one-sided calls reach one.
void matter_from_now_on();

bool driver_is_loaded();

bool is_device_address(Count address);

}  // namespace sluice::gpu
