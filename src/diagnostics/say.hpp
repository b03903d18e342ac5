// Everything that Sluice prints goes to stderr through here.
#pragma once

#include <string>
#include <string_view>

#include "base/count.hpp"

namespace sluice {

void set_own_rank(int rank);

// "rank 3 on HOST: " before the message.
std::string with_origin(std::string_view message);

// Prints the lines in one write, each after "sluice: ".
void print(std::string_view lines);

inline void say(std::string_view message) { print(with_origin(message)); }

// Adds a backtrace. A program that carries on after errors cannot flood the log with these.
void explain(std::string_view call, std::string_view explanation);

// For SLUICE_LOG.
void log_split(std::string_view call, Count bytes, Count limit);
void log_staged(std::string_view call, Count bytes);

}  // namespace sluice
