// Call stacks, with demangled names. None of this is safe in a signal handler.
#pragma once

#include <ucontext.h>

#include <string>
#include <vector>

#include "base/count.hpp"

namespace sluice {

struct Frame {
  enum class Owner { program, mpi, sluice };

  std::string function;  // Empty if the file has no name for it.
  std::string file;
  Count offset = 0;
  Owner owner = Owner::program;

  // For a frame that a signal interrupted, where the platform tells: the address of the fault.
  Count fault_address = 0;
  Count stack_pointer = 0;

  // "function (file+0xoffset)"
  [[nodiscard]] std::string place() const;
};

// Innermost first. It ends at code that belongs to no file, such as a JIT compiler's.
using Stack = std::vector<Frame>;

// Of a thread that is waiting in the signal handler that got this context.
Stack stack_at(const ucontext_t& context);

// Loads the unwinder now, for a caller that must not wait for the loader later.
void prepare_unwinder();

// A line for each frame.
std::string listing(const Stack& stack);

// A line for each caller of Sluice on this thread.
std::string backtrace();

// The place in the program that made this thread's MPI call. It reads alike on every rank.
std::string call_site();

}  // namespace sluice
