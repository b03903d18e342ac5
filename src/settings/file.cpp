#include "settings/file.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "settings/parse.hpp"

namespace sluice {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kSpaces = " \t";

bool starts_with_word(std::string_view line, std::string_view lower_case) {
  return normalised(line.substr(0, lower_case.size())) == lower_case;
}

std::string_view take(std::string_view& rest, std::size_t length) {
  const std::string_view taken = rest.substr(0, length);
  rest.remove_prefix(taken.size());
  return taken;
}

void skip_spaces(std::string_view& rest) { take(rest, rest.find_first_not_of(kSpaces)); }

// A value may have spaces in it, as "64 MiB" has. It ends at a comment or at the next assignment.
std::size_t length_of_bare_value(std::string_view rest) {
  if (rest.starts_with('#')) return 0;
  std::size_t space = rest.find_first_of(kSpaces);
  for (; space != std::string_view::npos; space = rest.find_first_of(kSpaces, space + 1)) {
    const std::string_view next = rest.substr(space + 1);
    if (next.starts_with('#') || starts_with_word(next, "sluice_")) break;
  }
  return trimmed(rest.substr(0, space)).size();
}

// Returns what is wrong, if anything.
std::string take_value(std::string_view& rest, std::string& value) {
  const char first = rest.empty() ? '\0' : rest.front();
  if (first == '"' || first == '\'') {
    const std::size_t end = rest.find(first, 1);
    if (end == std::string_view::npos) return "a quote is not closed";
    value = take(rest, end + 1).substr(1, end - 1);
  } else {
    value = take(rest, length_of_bare_value(rest));
  }
  const bool expects_shell = first == '~' || value.find_first_of("$`") != std::string::npos;
  if (first == '\'' || !expects_shell) return "";
  return "no shell reads this file, so $, ` and ~ are not expanded. Write the value out";
}

std::string parse_line(std::string_view rest, std::vector<Assignment>& assignments) {
  constexpr std::string_view kExport = "export";
  if (starts_with_word(rest, kExport) && rest.find_first_of(kSpaces) == kExport.size()) {
    take(rest, kExport.size());
  }
  for (skip_spaces(rest); !rest.empty() && rest.front() != '#'; skip_spaces(rest)) {
    Assignment assignment{in_capitals(take(rest, rest.find_first_of(" \t="))), ""};
    skip_spaces(rest);
    if (assignment.name.empty() || take(rest, 1) != "=") {
      return "expected NAME=value, for example SLUICE_LIMIT=64MiB, or a comment after #";
    }
    skip_spaces(rest);
    if (std::string complaint = take_value(rest, assignment.value); !complaint.empty()) {
      return complaint;
    }
    assignments.push_back(std::move(assignment));
  }
  return "";
}

std::string_view take_line(std::string_view& rest) {
  const std::size_t end = std::min(rest.find_first_of("\r\n"), rest.size());
  return take(rest, end + (rest.substr(end).starts_with("\r\n") ? 2 : 1));
}

}  // namespace

std::vector<SettingsLine> parse_settings_file(std::string_view content) {
  if (content.find('\0') != std::string_view::npos) {
    return {{1, content, {}, "the file is UTF-16 or is not text. Save it as UTF-8"}};
  }
  std::vector<SettingsLine> lines;
  for (int number = 1; !content.empty(); ++number) {
    SettingsLine& line = lines.emplace_back();
    line.number = number;
    std::string_view words = line.text = take_line(content);
    // Also where two files were joined.
    if (words.starts_with(kByteOrderMark)) words.remove_prefix(kByteOrderMark.size());
    line.complaint = parse_line(trimmed(words), line.assignments);
    if (!line.complaint.empty()) line.assignments.clear();
  }
  return lines;
}

std::string with_assignments(std::string_view content, const std::vector<Assignment>& assignments) {
  const auto is_outdated = [&](const Assignment& old) {
    return std::ranges::count(assignments, old.name, &Assignment::name) > 0;
  };
  std::string result;
  // A line that also sets something else stays, and yields to the later one.
  for (const SettingsLine& line : parse_settings_file(content)) {
    if (line.assignments.empty() || !std::ranges::all_of(line.assignments, is_outdated)) {
      result += line.text;
    }
  }
  if (!result.empty() && !result.ends_with('\n')) result += '\n';
  for (const auto& [name, value] : assignments) result += text(name, "=", value, "\n");
  return result;
}

}  // namespace sluice
