#include "progress/lock.hpp"

#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <mutex>

#include "base/link.hpp"
#include "mpi/quirks.hpp"

namespace sluice {
namespace {

constinit std::mutex engine_mutex;
std::atomic<pthread_t> lock_holder{};
std::atomic<int> threads_wanting_lock = 0;
int lock_depth = 0;

void wait_for_engine_mutex() {
  ++threads_wanting_lock;
  if (quirk::kCallsBackWithItsLock) {
    while (!engine_mutex.try_lock()) yield_to_other_threads();
  } else {
    engine_mutex.lock();
  }
  --threads_wanting_lock;
}

}  // namespace

Lock::Lock() {
  if (!is_held()) {
    if (!engine_mutex.try_lock()) wait_for_engine_mutex();
    lock_holder.store(pthread_self(), std::memory_order_relaxed);
  }
  ++lock_depth;
}

Lock::~Lock() {
  if (--lock_depth > 0) return;
  lock_holder.store({}, std::memory_order_relaxed);
  engine_mutex.unlock();
}

// Relaxed: only this thread can have written its own name.
bool Lock::is_held() { return lock_holder.load(std::memory_order_relaxed) == pthread_self(); }

bool Lock::is_wanted() {
  return lock_holder.load(std::memory_order_relaxed) != pthread_t{} ||
         threads_wanting_lock.load(std::memory_order_relaxed) > 0;
}

void yield_to_other_threads() {
  if (!quirk::kCallsBackWithItsLock) return void(sched_yield());
  // That lock is recursive, so this works whether or not the thread has it.
  for (const char* step : {"MPIR_Ext_cs_enter", "MPIR_Ext_cs_yield", "MPIR_Ext_cs_exit"}) {
    reinterpret_cast<void (*)()>(sluice_mpi_function(step))();
  }
}

}  // namespace sluice
