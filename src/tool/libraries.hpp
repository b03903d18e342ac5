// Finds the MPI library behind a program or a launcher.
#pragma once

#include <string>

#include "tool/command.hpp"
#include "tool/launcher.hpp"

namespace sluice::tool {

// It loads its MPI with a package.
struct Interpreter {
  const char* names;    // A pattern for its file's name.
  const char* scripts;  // And for theirs.
  const char* command;
  const char* language;
  const char* binding;
};

// Null if the file is none.
const Interpreter* interpreter_named(const std::string& file);

// The file that runs when the program is started: a script's interpreter, or else itself. It may
// not exist.
std::string executable_of(const std::string& program);

struct Libraries {
  Words all;
  Words mpis;  // Without links.
  Words missing;
  bool is_static = false;
};

Libraries libraries_of(const std::string& executable);

// Whether the launcher can start programs of this library.
bool suits(const Installation& installation, const Launcher& launcher, const std::string& mpi);

// The library that was installed with the launcher, or empty.
std::string mpi_of(const Installation& installation, const Launcher& launcher);

}  // namespace sluice::tool
