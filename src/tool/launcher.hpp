// Tells which launcher a command line starts, and which of its words are programs.
#pragma once

#include <string>
#include <vector>

#include "tool/shell.hpp"

namespace sluice::tool {

struct Launcher {
  // openmpi, hydra, slurm, pals, flux, aprun, jsrun or rsh; other for one that passes the
  // environment on by itself; or empty if the command is no launcher.
  std::string kind;
  std::string path;  // Its real file.
};

Launcher identify_launcher(Arguments line);

// The index of the program in each section of `a : b`. Never that of an option's value.
std::vector<std::size_t> find_programs(const Launcher& launcher, Arguments line);

}  // namespace sluice::tool
