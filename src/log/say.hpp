// Everything that Sluice prints goes through here.
#pragma once

#include <string>
#include <string_view>

#include "base/key.hpp"
#include "base/record.hpp"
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

// Prints the first warning on a topic that any rank of the job has.
void warn_once(const char* topic, const std::string& warning);

enum class Detail { call_site, backtrace };

// The same for each call site. The message is out before any rank goes on to a call that may end
// the job; the price is a pause, once a site.
void say_once(std::string_view call, std::string_view topic, std::string_view message,
              Detail detail);

// With a backtrace. It stops after the first few, so that a program that carries on after errors
// cannot flood the log.
void explain(std::string_view call, std::string_view explanation);

// A rank that ends right after Sluice has said why has nothing to add.
void note_explanation();
bool has_just_explained(const RankRecord& record);

}  // namespace sluice
