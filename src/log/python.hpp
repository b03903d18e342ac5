// The stack of a Python script. It is read without Python's lock, which another thread may hold
// while it waits for Sluice's; so the thread must be the caller, or be standing still.
#pragma once

#include <string>
#include <vector>

#include "log/site.hpp"

namespace sluice::python {

// The file of the interpreter. Empty if the process has none.
const std::string& interpreter();

// The calling thread's, or null. Async-signal-safe once interpreter() has been called.
void* thread_state();

// Innermost first.
std::vector<Site> script_stack(void* thread_state);

}  // namespace sluice::python
