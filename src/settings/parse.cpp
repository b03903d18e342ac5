#include "settings/parse.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <numeric>

namespace sluice {
namespace {

struct Unit {
  std::string_view spellings;
  double factor;
};

// Not std::tolower, which follows the program's locale.
char lower(char letter) {
  return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
}

char upper(char letter) {
  return letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
}

std::optional<Count> parse_quantity(std::string_view spelling, std::initializer_list<Unit> units) {
  const std::string quantity = normalised(spelling);
  const char* const end = quantity.data() + quantity.size();
  double number = 0;
  const auto [suffix, error] = std::from_chars(quantity.data(), end, number);
  if (error != std::errc{} || !std::isfinite(number) || number < 0) return std::nullopt;
  for (const Unit& unit : units) {
    if (!parse_choice({suffix, end}, unit.spellings)) continue;
    constexpr double kLargest = 1e18;
    return static_cast<Count>(std::min(number * unit.factor, kLargest));
  }
  return std::nullopt;
}

// As Slurm and PBS write it: minutes and seconds, perhaps after hours.
std::optional<Count> parse_clock(std::string_view spelling) {
  if (std::ranges::count(spelling, ':') > 2) return std::nullopt;
  Count seconds = 0;
  for (std::size_t start = 0, end = 0; end < spelling.size(); start = end + 1) {
    end = std::min(spelling.find(':', start), spelling.size());
    unsigned number = 0;
    const auto [stop, error] =
        std::from_chars(spelling.data() + start, spelling.data() + end, number);
    if (error != std::errc{} || stop != spelling.data() + end) return std::nullopt;
    if (start > 0 && number >= 60) return std::nullopt;
    seconds = seconds * 60 + number;
  }
  return seconds * 1000;
}

// Every part needs its unit, since the 30 of 1h30 could be minutes or seconds.
std::optional<Count> parse_sum_of_times(std::string_view spelling) {
  constexpr std::string_view kDigits = "0123456789.";
  Count sum = 0;
  do {
    const std::size_t unit = spelling.find_first_not_of(kDigits);
    const std::string_view part = spelling.substr(0, spelling.find_first_of(kDigits, unit));
    const auto time =
        parse_quantity(part, {{"ms", 1}, {"s|sec", 1e3}, {"m|min", 60e3}, {"h", 3600e3}});
    if (!time) return std::nullopt;
    sum = sum_or_huge(sum, *time);
    spelling.remove_prefix(part.size());
  } while (!spelling.empty());
  return sum;
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t i = 1; i < row.size(); ++i) {
      const std::size_t replaced = diagonal + (lower(letter) == lower(to[i - 1]) ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({replaced, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string_view trimmed(std::string_view spelling) {
  constexpr std::string_view kBlanks = " \t\r\n";
  spelling.remove_prefix(std::min(spelling.find_first_not_of(kBlanks), spelling.size()));
  return spelling.substr(0, spelling.find_last_not_of(kBlanks) + 1);
}

std::string normalised(std::string_view spelling) {
  std::string result(trimmed(spelling));
  std::transform(result.begin(), result.end(), result.begin(), lower);
  return result;
}

std::string in_capitals(std::string_view spelling) {
  std::string result(spelling);
  std::transform(result.begin(), result.end(), result.begin(), upper);
  return result;
}

std::optional<Size> parse_size(std::string_view spelling) {
  return parse_quantity(spelling, {{"|b|bytes", 1},
                                   {"k|ki|kib", 0x1p10},
                                   {"m|mi|mib", 0x1p20},
                                   {"g|gi|gib", 0x1p30},
                                   {"t|ti|tib", 0x1p40},
                                   {"kb", 1e3},
                                   {"mb", 1e6},
                                   {"gb", 1e9},
                                   {"tb", 1e12}});
}

std::optional<Duration> parse_duration(std::string_view spelling) {
  spelling = trimmed(spelling);
  auto milliseconds = parse_quantity(spelling, {{"|s|sec", 1e3}});
  if (!milliseconds) {
    const bool is_clock = spelling.find(':') != std::string_view::npos;
    milliseconds = is_clock ? parse_clock(spelling) : parse_sum_of_times(spelling);
  }
  if (!milliseconds) return std::nullopt;
  // Clocks count nanoseconds in 64 bits.
  return std::min<Duration>(Duration(*milliseconds), std::chrono::years(100));
}

std::optional<bool> parse_switch(std::string_view spelling) {
  if (parse_choice(spelling, "on|1|yes|true")) return true;
  if (parse_choice(spelling, "off|0|no|false")) return false;
  return std::nullopt;
}

std::optional<int> parse_choice(std::string_view spelling, std::string_view choices) {
  const std::string wanted = normalised(spelling);
  for (int position = 0;; ++position) {
    const std::size_t bar = choices.find('|');
    if (choices.substr(0, bar) == wanted) return position;
    if (bar == std::string_view::npos) return std::nullopt;
    choices.remove_prefix(bar + 1);
  }
}

std::string_view nearest(std::string_view misspelt, const std::vector<std::string_view>& names) {
  return *std::min_element(names.begin(), names.end(), [&](auto left, auto right) {
    return edit_distance(misspelt, left) < edit_distance(misspelt, right);
  });
}

bool is_slip_for(std::string_view misspelt, std::string_view name) {
  return edit_distance(misspelt, name) <=
         (name.size() < 4 ? 0 : std::max<std::size_t>(name.size() / 4, 2));
}

}  // namespace sluice
