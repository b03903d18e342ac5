// Everything that Sluice prints goes to stderr through here.
#pragma once

#include <string>
#include <string_view>

#include "diagnostics/log.hpp"

namespace sluice {

void set_own_rank(int rank);

// Zero where there is no world.
int rank_in_world();

// "rank 3 on HOST: " before the message.
std::string with_origin(std::string_view message);

// Prints the lines in one write, each after "sluice: ".
void print(std::string_view lines);

inline void say(std::string_view message) { print(with_origin(message)); }

// Empty after the first few, so that a program that carries on after errors cannot flood the log.
std::string with_backtrace(std::string_view call, std::string_view explanation);
void explain(std::string_view call, std::string_view explanation);

}  // namespace sluice
