#pragma once

#include <atomic>

#include "p2p/incoming.hpp"

namespace sluice::p2p {

inline std::atomic<std::size_t> matched_head_count = 0;

// Empty unless a matched probe returned this message for a head. Call with the Lock.
MatchedHead take_matched_head(MPI_Message message);

void forget_matched_heads(Lifetime lifetime);

}  // namespace sluice::p2p
