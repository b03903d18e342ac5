// For Sendrecv_replace on a GPU: what the send still needs of the buffer. The receive keeps what
// has arrived in host memory until the send has passed that place, so ranks in step copy little
// ahead.
#pragma once

#include "base/count.hpp"
#include "progress/signal.hpp"
#include "progress/task.hpp"

namespace sluice {

// The two heads differ in length, so places count from the end of the buffer.
struct Unsent {
  bool has_head = false;
  Count tail = 0;

  [[nodiscard]] bool lies_within_last(Count bytes) const { return !has_head && tail <= bytes; }
};

inline Task all_sent(const Unsent& unsent) {
  co_await Until([&] { return unsent.lies_within_last(0); });
}

}  // namespace sluice
