// Call stacks, with demangled names. None of this is safe in a signal handler.
#pragma once

#include <ucontext.h>

#include <string>
#include <vector>

#include "base/count.hpp"
#include "log/site.hpp"

namespace sluice {

struct Frame : Site {
  // A go-between is a preloaded tool, or the binding of a language.
  enum class Owner { program, go_between, mpi, sluice };

  Owner owner = Owner::program;
  bool is_of_signal = false;  // The frames inside it are a handler's.

  // For a frame that a signal interrupted, where the platform tells: the address of the fault.
  Count fault_address = 0;
  Count stack_pointer = 0;
};

// Innermost first. It ends at code that belongs to no file, such as a JIT compiler's. A Python
// script's frames take the place of its interpreter's.
using Stack = std::vector<Frame>;

// A thread that waits while another reads its stack.
struct StoppedThread {
  const ucontext_t* context = nullptr;
  bool is_in_handler = true;  // Of the signal that gave this context. Else it is getcontext's.
  void* python_state = nullptr;
};

Stack stack_of(const StoppedThread& thread);
Stack own_stack();

// Loads the unwinder now, for a caller that must not wait for the loader later.
void prepare_unwinder();

// Whether a call from this file was made for the program elsewhere.
bool is_mpi_or_binding(const std::string& path);

// The program's frames outside its MPI call, or all that are its own if it is in none.
std::vector<Site> callers_on(const Stack& stack);

// A line for each frame.
std::string listing(const Stack& stack);

// A line for each caller of Sluice on this thread.
std::string backtrace();

// The place in the program that made this thread's MPI call.
Site call_site();

// Whether the call that is made there returns to this address.
bool is_return_to(const Site& site, const void* address);

}  // namespace sluice
