#include "tool/command.hpp"

#include <algorithm>

namespace sluice::tool {

Refusal usage_error(std::string_view command, const std::string& mistake) {
  return {text(mistake, "\nTry 'sluice ", command, command.empty() ? "" : " ",
               "--help' for more information."),
          2};
}

std::string suggestion(const std::string& word, const Words& names) {
  std::string_view meant = nearest(word, {names.begin(), names.end()});
  if (!is_slip_for(word, meant)) {
    const auto longer = std::ranges::find_if(
        names, [&](const std::string& name) { return name.starts_with(word); });
    if (word.size() < 3 || longer == names.end()) return "";
    meant = *longer;
  }
  return text(" Did you mean '", meant, "'?");
}

std::string OptionReader::next() {
  if (rest_.empty() || !rest_[0].starts_with('-')) return "";
  option_ = take();
  if (met_double_dash()) return "";
  std::string name = option_ == "-h" ? "--help" : option_.substr(0, option_.find('='));
  if (std::ranges::count(known_, name) > 0) return name;
  throw usage_error(command_, text("unrecognized option '", name, "'.", suggestion(name, known_)));
}

std::string OptionReader::value() {
  if (has_equals_sign()) return option_.substr(option_.find('=') + 1);
  if (rest_.empty()) throw usage_error(command_, text("option '", option_, "' needs a value"));
  return take();
}

std::string OptionReader::take() {
  std::string word = rest_[0];
  rest_ = rest_.subspan(1);
  return word;
}

}  // namespace sluice::tool
