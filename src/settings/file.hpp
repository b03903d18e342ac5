// The settings file, format 1: lines of SLUICE_NAME=value. It looks like shell, and is never run.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sluice {

struct Assignment {
  std::string name;  // In capitals.
  std::string value;
};

struct SettingsLine {
  int number = 0;
  std::string_view text;  // As it stands, with its line end.
  std::vector<Assignment> assignments;
  std::string complaint;  // Empty if the line is sound.
};

std::vector<SettingsLine> parse_settings_file(std::string_view content);

// The content with these assignments in place of the lines that they outdate.
std::string with_assignments(std::string_view content, const std::vector<Assignment>& assignments);

}  // namespace sluice
