#include "tool/options.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "log/say.hpp"

namespace sluice::tool {

CommandLine read_command_line(Arguments words) {
  struct Flag {
    std::string variable;
    std::string implied;  // The value of a switch.
  };
  std::map<std::string, Flag> flags;
  Settings{}.for_each([&](const std::string& name, std::string_view type, auto&&...) {
    std::string word = normalised(name.substr(name.find('_') + 1));
    std::ranges::replace(word, '_', '-');
    flags["--" + word] = {name, type == "switch" ? "on" : ""};
    if (type == "switch") flags["--no-" + word] = {name, "off"};
  });
  Words known{"--help", "--version", "-V"};
  for (const auto& [option, flag] : flags) known.push_back(option);

  CommandLine line;
  OptionReader reader("", words, known);
  for (std::string option; !(option = reader.next()).empty();) {
    if (!flags.contains(option)) return {.assigned = {}, .rest = {option}};
    const auto& [name, implied] = flags[option];
    if (implied == "off" && reader.has_equals_sign())
      throw usage_error("", text("option '", option, "' takes no value"));
    line.assigned[name] = implied.empty() || reader.has_equals_sign() ? reader.value() : implied;
    setenv(name.c_str(), line.assigned[name].c_str(), 1);
  }
  line.is_job = reader.met_double_dash();
  line.rest.assign(reader.rest().begin(), reader.rest().end());
  if (line.rest.empty()) throw usage_error("", "no command to run");
  return line;
}

int list_options(const Installation& installation, const CommandLine& line) {
  Configuration read = read_configuration(environ, installation.site_file());
  std::vector<std::array<std::string, 3>> rows{{"setting", "value", "from"}};
  read.settings.for_each([&](const std::string& name, auto /*type*/, const char* fallback, auto&) {
    const auto given = read.given.find(name);
    auto [value, origin] =
        given != read.given.end() ? given->second : Configuration::Given{fallback, "the default"};
    if (origin == "the environment" && line.assigned.contains(name)) origin = "the command line";
    rows.push_back({name, value.empty() ? "unset" : value, origin});
  });
  std::array<int, 2> widths{};
  for (const auto& row : rows) {
    for (const int i : {0, 1}) widths[i] = std::max(widths[i], static_cast<int>(row[i].size()));
  }
  for (const auto& [name, value, origin] : rows) {
    std::printf("%-*s  %-*s  %s\n", widths[0], name.c_str(), widths[1], value.c_str(),
                origin.c_str());
  }
  const std::string user_file = user_file_in(environ);
  print_line("Files: ", installation.site_file(), ", and then ",
             user_file.empty() ? "none" : user_file);
  print_to(STDERR_FILENO, read.warnings + read.errors);
  return read.errors.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace sluice::tool
