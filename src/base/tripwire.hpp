// What takes small calls off the fast path, in a form that costs each of them one test.
#pragma once

#include <atomic>
#include <mutex>

namespace sluice {

inline const void* const kUntripped = nullptr;
inline const void* const kTripped = &kTripped;

// A relaxed load for the fast path, which reads each word once. GCC folds no atomic or volatile
// load into a comparison, and copies the arguments on the stack round one: a sixth of a small
// call's cost.
template <class Value>
Value glance(const volatile void* word) {
#ifdef __SANITIZE_THREAD__
  return __atomic_load_n(static_cast<const volatile Value*>(word), __ATOMIC_RELAXED);
#else
  return *static_cast<const Value*>(const_cast<const void*>(word));
#endif
}

class Tripwire {
 public:
  using Word = const void* const volatile;

  // Every call with a buffer is stopped while this word is not null. Others may write it.
  void follow(Word* word) {
    const std::lock_guard guard(mutex_);
    for_all_ = word;
    if (!stops_blocking_) for_blocking_ = word;
  }

  void stop_blocking_calls(bool stops) {
    if (stops == stops_blocking()) return;
    const std::lock_guard guard(mutex_);
    stops_blocking_ = stops;
    for_blocking_ = stops ? &kTripped : for_all_.load();
  }

  [[nodiscard]] bool stops_all() const { return is_set(for_all_); }
  [[nodiscard]] bool stops_blocking() const { return stops_blocking_.load(kRelaxed); }
  [[nodiscard]] bool stops_either() const { return is_set(for_blocking_); }

 private:
  static constexpr auto kRelaxed = std::memory_order_relaxed;

  static bool is_set(const std::atomic<Word*>& word) {
    return glance<const void*>(word.load(kRelaxed)) != nullptr;
  }

  std::mutex mutex_;
  std::atomic<Word*> for_all_ = &kUntripped;
  std::atomic<Word*> for_blocking_ = &kUntripped;
  std::atomic<bool> stops_blocking_ = false;
};

inline constinit Tripwire tripwire;

}  // namespace sluice
