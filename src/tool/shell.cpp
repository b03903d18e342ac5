#include "tool/shell.hpp"

#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "base/files.hpp"
#include "base/text.hpp"

namespace sluice::tool {

Words split(std::string_view whole, char separator) {
  Words parts;
  while (!whole.empty()) {
    const std::string_view part = whole.substr(0, whole.find(separator));
    if (!part.empty()) parts.emplace_back(part);
    whole.remove_prefix(std::min(part.size() + 1, whole.size()));
  }
  return parts;
}

std::string joined(Arguments words, std::string_view separator) {
  std::string whole;
  for (const std::string& word : words) whole += text(&word == words.data() ? "" : separator, word);
  return whole;
}

bool matches(const std::string& word, std::string_view pattern) {
  // A choice takes time by the square of the word's length.
  const bool has_choice = pattern.find('|') != std::string_view::npos;
  return fnmatch((has_choice ? text("@(", pattern, ")") : text(pattern)).c_str(), word.c_str(),
                 FNM_EXTMATCH) == 0;
}

Words files_matching(const std::string& folder, const char* pattern) {
  Words paths;
  for (const std::string& name : names_in(folder)) {
    if (matches(name, pattern)) paths.push_back(text(folder, "/", name));
  }
  std::ranges::sort(paths);
  return paths;
}

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool is_file(const std::string& path) {
  struct stat facts {};
  return stat(path.c_str(), &facts) == 0 && S_ISREG(facts.st_mode);
}

bool file_contains(const std::string& path, std::string_view wanted) {
  std::ifstream file(path);
  for (std::string part; std::getline(file, part, '\0');) {
    if (part.find(wanted) != std::string::npos) return true;
  }
  return false;
}

std::string find_command(const std::string& name) {
  if (name.find('/') != std::string::npos) return is_file(name) ? name : "";
  std::string folders =
      std::getenv("PATH") != nullptr ? variable("PATH") : "/usr/local/bin:/usr/bin:/bin";
  if (matches(text(":", folders, ":"), "*::*")) folders += ":.";
  for (const std::string& folder : split(folders, ':')) {
    std::string path = text(folder, "/", name);
    if (is_file(path) && access(path.c_str(), X_OK) == 0) return path;
  }
  return "";
}

std::string quoted(const Words& words) {
  std::string line;
  for (const std::string& word : words) {
    line += " '";
    for (const char letter : word) line += letter == '\'' ? "'\\''" : std::string(1, letter);
    line += '\'';
  }
  return line;
}

bool Output::has(std::string_view pattern) const {
  return std::ranges::any_of(lines,
                             [&](const std::string& line) { return matches(line, pattern); });
}

Output run(const Words& command, Stderr errors,
           const std::function<void(const std::string&)>& follow) {
  Output output;
  const char* const redirection = errors == Stderr::kept ? " 2>&1" : " 2>/dev/null";
  FILE* const pipe = popen(text("exec", quoted(command), " </dev/null", redirection).c_str(), "re");
  if (pipe == nullptr) return output;
  char* line = nullptr;
  std::size_t room = 0;
  for (ssize_t length = 0; (length = getline(&line, &room, pipe)) > 0;) {
    output.lines.emplace_back(line, line[length - 1] == '\n' ? length - 1 : length);
    if (follow) follow(output.lines.back());
  }
  std::free(line);
  output.succeeded = pclose(pipe) == 0;
  return output;
}

}  // namespace sluice::tool
