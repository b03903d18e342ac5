#include "settings/settings.hpp"

#include <fnmatch.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <type_traits>

#include "base/files.hpp"
#include "base/text.hpp"
#include "settings/file.hpp"

namespace sluice {
namespace {

constexpr const char* kEnvironment = "the environment";

template <class Value>
std::optional<Value> parse(std::string_view spelling, std::string_view type) {
  if constexpr (std::is_same_v<Value, Size>) {
    const auto size = parse_size(spelling);
    if (type == "period") {
      constexpr Count kUsualPeriod = 1000;
      if (!size && parse_switch(spelling) == true) return kUsualPeriod;
      return size > 0 ? size : std::nullopt;
    }
    return size >= kSmallestSize ? size : std::nullopt;
  } else if constexpr (std::is_same_v<Value, Duration>) {
    const auto duration = parse_duration(spelling);
    return duration > Duration::zero() ? duration : std::nullopt;
  } else if constexpr (std::is_same_v<Value, bool>) {
    return parse_switch(spelling);
  } else if constexpr (std::is_enum_v<Value>) {
    const auto position = parse_choice(spelling, type);
    return position ? std::optional(static_cast<Value>(*position)) : std::nullopt;
  } else {
    if (type == "report" && parse_choice(spelling, "summary")) return "summary";
    if (type == "report" && !normalised(spelling).ends_with(".json")) return std::nullopt;
    return Value(trimmed(spelling));
  }
}

bool means_off(std::string_view spelling) {
  return parse_switch(spelling) == false || parse_duration(spelling) == Duration::zero();
}

std::string expectation(std::string_view name, std::string_view type) {
  if (type == "size") {
    return text("a size of ", kSmallestSize, " bytes or more, for example ", name,
                "=64MiB (or 65536, 64k, 1.5GB)");
  }
  if (type == "period") return text("on, off or a number of calls, for example ", name, "=100");
  if (type == "duration")
    return text("a time above zero, for example ", name, "=60s (or 1h30m, 00:10:00)");
  if (type == "report") {
    return text("summary or a path that ends in .json, for example ", name, "=report.json");
  }
  const std::string_view choices = type == "switch" ? "on|off" : type;
  return text("one of ", choices, ", for example ", name, "=",
              choices.substr(0, choices.find('|')));
}

std::string_view variable_in(const char* const* environment, std::string_view name) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    if (entry.starts_with(text(name, "="))) return trimmed(entry.substr(name.size() + 1));
  }
  return "";
}

// Lays the sources of settings over each other.
class Reader {
 public:
  Reader() {
    result.settings.for_each([&]<class Value>(std::string_view name, std::string_view type,
                                              std::string_view fallback, Value& value) {
      names_.push_back(name);
      value = parse<Value>(fallback, type).value_or(Value{});
    });
  }

  void read_settings_file(const std::string& path, bool must_exist, std::string& complaints) {
    const auto content = read_file(path, kMiB);
    if (!content) {
      // A job may run with another user's HOME, or none.
      if (!must_exist && access(path.c_str(), F_OK) != 0) return;
      complaints += text("cannot read the settings file ", path, ": ", std::strerror(errno), ".\n");
      return;
    }
    constexpr int kMostComplaints = 5;
    int bad_lines = 0;
    for (const SettingsLine& line : parse_settings_file(*content)) {
      const std::string origin = text(path, ":", line.number);
      if (!line.complaint.empty() && ++bad_lines <= kMostComplaints) {
        complaints += text(origin, ": ", line.complaint, ".\n");
      }
      for (const auto& [name, value] : line.assignments) {
        if (name == "SLUICE_CONFIG") {
          complaints += text(origin, ": SLUICE_CONFIG counts only in the environment.\n");
        } else {
          assign(name, value, origin, complaints);
        }
      }
    }
  }

  void read_environment(const char* const* environment) {
    for (; environment != nullptr && *environment != nullptr; ++environment) {
      const std::string_view entry = *environment;
      const std::size_t equals = entry.find('=');
      if (!entry.starts_with("SLUICE_") || equals == std::string_view::npos) continue;
      const std::string_view value = trimmed(entry.substr(equals + 1));
      if (!value.empty()) assign(entry.substr(0, equals), value, kEnvironment, result.errors);
    }
  }

  Configuration result;

 private:
  void assign(std::string_view name, std::string_view spelling, const std::string& origin,
              std::string& complaints) {
    const std::string place = origin != kEnvironment ? origin + ": " : "";
    if (std::ranges::count(names_, name) == 0) {
      result.warnings += text(place, name, " is not a setting and is ignored. Did you mean ",
                              nearest(name, names_), "?\n");
    }
    result.settings.for_each([&]<class Value>(std::string_view known, std::string_view type,
                                              std::string_view fallback, Value& value) {
      if (known != name) return;
      const std::string_view meant = spelling.empty() ? fallback : spelling;
      const bool unsets = fallback.empty() && (meant.empty() || means_off(meant));
      if (const auto parsed = unsets ? Value{} : parse<Value>(meant, type)) {
        value = *parsed;
        result.given[std::string(name)] = {std::string(unsets ? "" : meant), origin};
      } else {
        complaints += text(place, name, "=", spelling, " is not valid. Expected ",
                           expectation(name, type), ".\n");
      }
    });
  }

  std::vector<std::string_view> names_;
};

}  // namespace

Configuration read_configuration(const char* const* environment, const std::string& site_file) {
  Reader reader;
  // A slip in the site's file must not stop the jobs of users who cannot mend it.
  if (!site_file.empty()) reader.read_settings_file(site_file, false, reader.result.warnings);
  if (const std::string path = user_file_in(environment); !path.empty()) {
    const bool is_named = path == variable_in(environment, "SLUICE_CONFIG");
    reader.read_settings_file(path, is_named, reader.result.errors);
  }
  reader.read_environment(environment);
  return std::move(reader.result);
}

std::string site_file_for(const std::string& library_folder) {
  std::string folder = library_folder;
  std::string_view way = kSiteFolderFromLibrary;
  for (; way.starts_with("../"); way.remove_prefix(3)) folder = folder_of(folder);
  return text(folder, "/", way, "/sluice.conf");
}

std::string user_file_in(const char* const* environment) {
  if (const auto named = variable_in(environment, "SLUICE_CONFIG"); !named.empty()) {
    return means_off(named) ? "" : std::string(named);
  }
  // The first is how `sluice` takes the second to hosts where a launcher clears the environment.
  for (const char* name : {"_SLUICE_CONFIG_HOME", "XDG_CONFIG_HOME"}) {
    const std::string_view folder = variable_in(environment, name);
    if (folder.starts_with('/')) return text(folder, "/sluice.conf");
  }
  const std::string_view home = variable_in(environment, "HOME");
  return home.empty() ? "" : text(home, "/.config/sluice.conf");
}

const Configuration& configuration() {
  static const auto* const read = [] {
    const std::string back_end = file_holding(reinterpret_cast<const void*>(&means_off));
    return new Configuration(
        read_configuration(environ, site_file_for(folder_of(folder_of(back_end)))));
  }();
  return *read;
}

bool leaves_alone(const Settings& settings, const std::string& program) {
  const std::string name(name_of(program));
  for (std::string_view rest = settings.exclude; !rest.empty();) {
    const std::string pattern(rest.substr(0, rest.find_first_of(",:; \t")));
    if (!pattern.empty() && fnmatch(std::string(name_of(pattern)).c_str(), name.c_str(), 0) == 0) {
      return true;
    }
    rest.remove_prefix(std::min(pattern.size() + 1, rest.size()));
  }
  return settings.disable;
}

}  // namespace sluice
