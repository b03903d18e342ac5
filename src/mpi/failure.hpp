// How the engine gives up. These exceptions are caught before they reach the program.
#pragma once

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

// The one place where a size that describes data becomes an int.
inline int narrow(Count value) {
  if (!std::in_range<int>(value)) {
    throw Failure{MPI_ERR_COUNT, text(value, " does not fit the int that this MPI takes.")};
  }
  return static_cast<int>(value);
}

}  // namespace sluice
