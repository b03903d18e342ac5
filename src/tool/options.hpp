// The options of `sluice`, which are its settings, and the command that lists them.
#pragma once

#include <map>
#include <string>

#include "tool/command.hpp"

namespace sluice::tool {

struct CommandLine {
  std::map<std::string, std::string> assigned;  // By variable.
  Words rest;           // The command and its arguments. --help and --version count as commands.
  bool is_job = false;  // Because of a -- before it, whatever its name.
};

// Also puts the values in this process's environment.
CommandLine read_command_line(Arguments words);

// `sluice options`. Returns the exit status.
int list_options(const Installation& installation, const CommandLine& line);

}  // namespace sluice::tool
