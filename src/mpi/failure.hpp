// How the engine gives up. These exceptions are caught before they reach the program.
#pragma once

#include <atomic>
#include <exception>
#include <string>
#include <utility>

#include "base/count.hpp"
#include "base/text.hpp"
#include "real.hpp"

namespace sluice {

// An error that Sluice reports through the error handler of the call's object.
struct Failure {
  int error = MPI_SUCCESS;
  std::string explanation;  // Empty when there is nothing to add to the error class.
};

// The arguments make no sense to Sluice, so the real MPI gets the call untouched and objects in
// its own words. `error` stands in where the MPI lacks the call.
struct Unsplittable {
  int error;
};

// An error that the MPI has already taken to the program's error handler.
struct Reported {
  int error;
};

// For calls to the MPI on the program's own communicator, window or file.
inline void pass_on(int result) {
  if (result != MPI_SUCCESS) throw Reported{result};
}

// The last error that the MPI gave to a handler of the program's on this thread, where the call
// then returns success.
inline thread_local int swallowed_error = MPI_SUCCESS;
inline std::atomic<bool> errors_may_be_swallowed = false;

// Calls a function of the MPI's, and returns its error even then.
int unswallowed(auto function, auto... arguments) {
  if (!errors_may_be_swallowed.load(std::memory_order_relaxed)) return function(arguments...);
  swallowed_error = MPI_SUCCESS;
  const int result = function(arguments...);
  return result != MPI_SUCCESS ? result : swallowed_error;
}

inline void require(bool holds, int error) {
  if (!holds) throw Unsplittable{error};
}

inline int class_of(int error) {
  int error_class = MPI_SUCCESS;
  if (error != MPI_SUCCESS) real::Error_class(error, &error_class);
  return error_class;
}

Failure out_of_memory();

// For Sluice's own calls to the MPI.
void check(int result);

// Does the work unless an earlier one has failed. A failure is only noted, so that a transfer can
// go on and not leave its other end waiting.
void attempt(std::exception_ptr& failure, auto work) {
  try {
    if (!failure) work();
  } catch (const Failure&) {
    failure = std::current_exception();
  }
}

// The one place where a size that describes data becomes an int.
inline int narrow(Count value) {
  if (!std::in_range<int>(value)) {
    throw Failure{MPI_ERR_COUNT, text(value, " does not fit the int that this MPI takes.")};
  }
  return static_cast<int>(value);
}

}  // namespace sluice
