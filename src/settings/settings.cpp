#include "settings/settings.hpp"

#include <unistd.h>

#include <map>
#include <type_traits>

#include "base/text.hpp"

namespace sluice {
namespace {

template <class Value>
std::optional<Value> parse(std::string_view spelling, std::string_view type) {
  if constexpr (std::is_same_v<Value, Size>) {
    const auto size = parse_size(spelling);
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
    return Value(spelling);
  }
}

std::string expectation(std::string_view name, std::string_view type) {
  if (type == "size") {
    return text("a size of ", kSmallestSize, " bytes or more, for example ", name,
                "=64MiB (or 65536, 64k, 1.5GB)");
  }
  if (type == "duration") return text("a time above zero, for example ", name, "=60s");
  const std::string_view choices = type == "switch" ? "on|off" : type;
  return text("one of ", choices, ", for example ", name, "=",
              choices.substr(0, choices.find('|')));
}

}  // namespace

Configuration read_configuration(const char* const* environment) {
  std::map<std::string_view, std::string_view> given;
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    const std::string_view entry = *environment;
    const std::size_t equals = entry.find('=');
    if (entry.starts_with("SLUICE_") && equals != std::string_view::npos) {
      given.emplace(entry.substr(0, equals), entry.substr(equals + 1));
    }
  }

  Configuration result;
  std::vector<std::string_view> names;
  result.settings.for_each([&]<class Value>(std::string_view name, std::string_view type,
                                            std::string_view fallback, Value& value) {
    names.push_back(name);
    value = parse<Value>(fallback, type).value_or(Value{});
    const auto entry = given.extract(name);
    if (entry.empty() || entry.mapped().empty()) return;
    if (const auto parsed = parse<Value>(entry.mapped(), type)) {
      value = *parsed;
    } else {
      result.errors += text(name, "=", entry.mapped(), " is not valid. Expected ",
                            expectation(name, type), ".\n");
    }
  });
  if (const std::string& report = result.settings.report;
      !report.empty() && report != "summary" && !report.ends_with(".json")) {
    result.errors += text("SLUICE_REPORT=", report,
                          " is not valid. Expected summary or a path that ends in .json, for "
                          "example SLUICE_REPORT=report.json.\n");
  }
  for (const auto& [name, value] : given) {
    result.warnings +=
        text(name, " is not a setting and is ignored. Did you mean ", nearest(name, names), "?\n");
  }
  return result;
}

const Configuration& configuration() {
  static const auto* const read = new Configuration(read_configuration(environ));
  return *read;
}

}  // namespace sluice
