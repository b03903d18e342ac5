// Where the program's threads are.
#pragma once

#include <memory>
#include <string>

#include "base/link.hpp"
#include "log/backtrace.hpp"

namespace sluice::explain_module {

inline constexpr const char* kUnnamedCall = "an MPI call";

// The calling thread's part of the record. Async-signal-safe.
inline ThreadRecord own_calls() {
  return sluice_thread.own != nullptr ? *sluice_thread.own : ThreadRecord{};
}

// The name of the program's call, or empty if the thread is in none.
std::string call_on(const Stack& stack, const ThreadRecord& calls);

// Interrupts the thread with a signal, which would cut a sleep short.
Stack stack_of_thread(int thread_id);

// The other threads go on writing meanwhile.
std::unique_ptr<RankRecord> copy_of_record();

}  // namespace sluice::explain_module
