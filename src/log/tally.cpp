#include "log/tally.hpp"

#include <array>
#include <cstdio>
#include <cstring>

#include "base/text.hpp"

namespace sluice {
namespace {

// Raised when a key goes or changes its meaning. New keys may appear at any time.
constexpr int kJsonFormat = 1;

std::string table_row(std::string_view label, const std::array<std::string, 4>& cells) {
  constexpr std::size_t kLabelWidth = 34;
  constexpr std::size_t kCellWidth = 14;
  std::string row(label);
  row.resize(std::max(row.size(), kLabelWidth), ' ');
  for (const std::string& cell : cells) {
    row += std::string(kCellWidth - std::min(cell.size(), kCellWidth - 1), ' ') + cell;
  }
  return row;
}

std::array<std::string, 4> cells_of(const Totals& totals) {
  return {text(totals.split), text(totals.staged), text(totals.repaired), text(totals.largest)};
}

std::string json_string(std::string_view plain) {
  std::string quoted = "\"";
  for (const char letter : plain) {
    std::array<char, 8> spelling{letter};
    if (letter == '"' || letter == '\\' || static_cast<unsigned char>(letter) < ' ') {
      std::snprintf(spelling.data(), spelling.size(), "\\u%04x", letter);
    }
    quoted += spelling.data();
  }
  return quoted + "\"";
}

std::string json_members(const Totals& totals) {
  return text("\"split\": ", totals.split, ", \"staged\": ", totals.staged,
              ", \"repaired\": ", totals.repaired, ", \"largest_bytes\": ", totals.largest);
}

}  // namespace

Totals& Totals::operator+=(const Totals& more) {
  split += more.split;
  staged += more.staged;
  repaired += more.repaired;
  largest = std::max(largest, more.largest);
  return *this;
}

void Tally::add(std::string_view call, const std::string& site, const Totals& totals) {
  calls_[std::string(call)][site] += totals;
}

std::string Tally::packed() const {
  std::string bytes;
  for (const auto& [call, sites] : calls_) {
    for (const auto& [site, totals] : sites) {
      bytes.append(call.c_str(), call.size() + 1).append(site.c_str(), site.size() + 1);
      bytes.append(reinterpret_cast<const char*>(&totals), sizeof totals);
    }
  }
  return bytes;
}

void Tally::add_packed(std::string_view packed) {
  const auto take_name = [&packed] {
    std::string name(packed.substr(0, packed.find('\0')));
    packed.remove_prefix(name.size() + 1);
    return name;
  };
  while (!packed.empty()) {
    const std::string call = take_name();
    const std::string site = take_name();
    Totals totals;
    std::memcpy(&totals, packed.data(), sizeof totals);
    packed.remove_prefix(sizeof totals);
    add(call, site, totals);
  }
}

Totals Tally::sum_of(const Sites& sites) {
  Totals sum;
  for (const auto& [site, totals] : sites) sum += totals;
  return sum;
}

std::string Tally::table(const JobFacts& job) const {
  std::string lines =
      text("report for ", job.ranks, job.ranks == 1 ? " rank" : " ranks", " at a limit of ",
           job.limit, " bytes", job.only_checked ? " (a check: no call was changed)\n" : "\n");
  if (calls_.empty()) return lines + "no call was split, staged or repaired";
  lines += table_row("call", {"split", "staged", "repaired", "largest bytes"}) + "\n";
  for (const auto& [call, sites] : calls_) {
    lines += table_row(call, cells_of(sum_of(sites))) + "\n";
    for (const auto& [site, totals] : sites) {
      lines += text("  ", std::max({totals.split, totals.staged, totals.repaired}), " from ", site,
                    "\n");
    }
  }
  return lines;
}

std::string Tally::json(const JobFacts& job) const {
  std::string lines =
      text("{\n  \"format\": ", kJsonFormat, ",\n  \"ranks\": ", job.ranks,
           ",\n  \"limit\": ", job.limit, ",\n  \"check\": ", job.only_checked ? "true" : "false",
           ",\n  \"calls\": [");
  const auto separator = [&lines] { return lines.back() == '[' ? "\n" : ",\n"; };
  for (const auto& [call, sites] : calls_) {
    lines += text(separator(), "    {\"call\": ", json_string(call), ", ",
                  json_members(sum_of(sites)), ", \"sites\": [");
    for (const auto& [site, totals] : sites) {
      lines += text(separator(), "      {\"site\": ", json_string(site), ", ", json_members(totals),
                    "}");
    }
    lines += "]}";
  }
  return lines + "]\n}\n";
}

}  // namespace sluice
