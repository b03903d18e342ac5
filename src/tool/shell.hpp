// What the commands ask of the system: words, patterns, programs and their output.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::tool {

using Words = std::vector<std::string>;
using Arguments = std::span<const std::string>;

// Leaves out empty parts.
Words split(std::string_view whole, char separator);
std::string joined(Arguments words, std::string_view separator = " ");

// By a shell pattern, in which a|b is a choice.
bool matches(const std::string& word, std::string_view pattern);
Words files_matching(const std::string& folder, const char* pattern);

// Empty if it is not set.
std::string variable(const char* name);

bool is_file(const std::string& path);
bool file_contains(const std::string& path, std::string_view wanted);

// The file that a shell would run for this command, or empty.
std::string find_command(const std::string& name);

// Written so that a shell reads the words back as they are.
std::string quoted(const Words& words);

struct Output {
  bool succeeded = false;
  Words lines;

  [[nodiscard]] std::string last_line() const { return lines.empty() ? "" : lines.back(); }
  [[nodiscard]] bool has(std::string_view pattern) const;
};

enum class Stderr { kept, dropped };

// Gives the command no input, and shows each line to `follow` as it comes.
Output run(const Words& command, Stderr errors = Stderr::dropped,
           const std::function<void(const std::string&)>& follow = {});

}  // namespace sluice::tool
