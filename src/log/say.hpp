// Everything that Sluice prints goes through here.
#pragma once

#include <string>
#include <string_view>

#include "base/key.hpp"
#include "log/job.hpp"
#include "log/log.hpp"

namespace sluice {

// "rank 3 on HOST: " before the message.
std::string with_origin(std::string_view message);

// Prints the lines in one write, each after "sluice: ".
bool print_to(int descriptor, std::string_view lines);

// To stderr, and to SLUICE_LOG_FILE as well.
void print(std::string_view lines);

// To that file if there is one, or else to stderr.
void log_line(std::string_view message);

// Before the program can change its directory.
void settle_log_file();

inline void say(std::string_view message) { print(with_origin(message)); }

// Prints the first warning on a topic that any rank of the job has. It must be short.
void warn_once(const char* topic, const std::string& warning);

// Takes this process's first warning on each topic to wherever the job's are merged. It returns
// false if there is no such place, and the warning is then printed here.
using WarningSink = bool (*)(Key topic, const std::string& warning);
void set_warning_sink(WarningSink sink);

// Empty after the first few, so that a program that carries on after errors cannot flood the log.
std::string with_backtrace(std::string_view call, std::string_view explanation);
void explain(std::string_view call, std::string_view explanation);

}  // namespace sluice
