// Tells the record that a split call is getting on, so that it is not taken for stuck.
#pragma once

#include <atomic>

#include "base/record.hpp"

namespace sluice {

struct Meter {
  static void count(Count bytes) {
    std::atomic_ref(own_record->bytes_moved).fetch_add(bytes, std::memory_order_relaxed);
    std::atomic_ref(own_record->last_movement).store(milliseconds_now(), std::memory_order_relaxed);
  }
};

}  // namespace sluice
