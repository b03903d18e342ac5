#include "log/tally.hpp"

#include <array>
#include <bit>
#include <cstdio>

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

std::string rows_left_out(std::size_t rows, std::size_t shown) {
  if (rows <= shown) return "";
  return text("and ", rows - shown, " more, which SLUICE_REPORT=FILE.json lists\n");
}

std::string origin_of_limit(const JobFacts& job) {
  if (job.network.empty()) return "";
  return text("the limit is from ", job.limit_from,
              job.limit_from.ends_with(job.network) ? "" : "; the network is " + job.network, "\n");
}

// The length of the UTF-8 sequence at the start, or zero if it is not a valid one.
std::size_t length_of_letter(std::string_view bytes) {
  const auto first = static_cast<unsigned char>(bytes[0]);
  const std::size_t length = std::max(std::countl_one(first), 1);
  if (first >= 0x80 && (first < 0xc2 || length > std::min<std::size_t>(bytes.size(), 4))) return 0;
  char32_t code = first & (0x7f >> length);
  for (const char next : bytes.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  if (length == 3 && (code < 0x800 || (code >= 0xd800 && code < 0xe000))) return 0;
  return length == 4 && (code < 0x10000 || code > 0x10ffff) ? 0 : length;
}

// A path is bytes, and JSON is Unicode. A byte that is not UTF-8 is read as Latin-1.
std::string json_string(std::string_view plain) {
  std::string quoted = "\"";
  while (!plain.empty()) {
    const std::size_t length = length_of_letter(plain);
    const auto first = static_cast<unsigned char>(plain[0]);
    if (length == 0 || first == '"' || first == '\\' || first < ' ') {
      std::array<char, 8> escape{};
      std::snprintf(escape.data(), escape.size(), "\\u%04x", first);
      quoted += escape.data();
    } else {
      quoted += plain.substr(0, length);
    }
    plain.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return quoted + "\"";
}

std::string json_site(const Site& site) {
  const std::string source = site.source();
  return text("\"site\": ", json_string(site.place()),
              ", \"source\": ", source.empty() ? "null" : json_string(source));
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
  largest_seen = std::max(largest_seen, more.largest_seen);
  integers += more.integers;
  return *this;
}

void Tally::add(std::string_view call, const Site& site, const Totals& totals) {
  calls_[std::string(call)][site] += totals;
}

Tally& Tally::operator+=(const Tally& more) {
  for (const auto& [call, sites] : more.calls_) {
    for (const auto& [site, totals] : sites) add(call, site, totals);
  }
  return *this;
}

Totals Tally::sum_of(const Sites& sites) {
  Totals sum;
  for (const auto& [site, totals] : sites) sum += totals;
  return sum;
}

std::vector<Tally::Size> Tally::sizes() const {
  std::vector<Size> all;
  for (const auto& [call, sites] : calls_) {
    for (const auto& [site, totals] : sites) {
      if (totals.largest_seen > 0) all.push_back({totals.largest_seen, &call, &site});
    }
  }
  std::ranges::stable_sort(all, std::greater{}, &Size::bytes);
  return all;
}

std::vector<Tally::SiteForecast> Tally::forecasts() const {
  std::vector<SiteForecast> all;
  for (const auto& [call, sites] : calls_) {
    for (const auto& [site, totals] : sites) {
      const auto forecast =
          totals.repaired > 0 ? Forecast::of_wrapped() : Forecast::of(call, totals.integers);
      if (forecast) all.push_back({*forecast, &call, &site});
    }
  }
  std::ranges::stable_sort(all, std::greater{}, &Forecast::value);
  return all;
}

std::string Tally::table_of_changes() const {
  std::string lines;
  for (const auto& [call, sites] : calls_) {
    if (sum_of(sites).changed() == 0) continue;
    lines += table_row(call, cells_of(sum_of(sites))) + "\n";
    for (const auto& [site, totals] : sites) {
      if (totals.changed() > 0) lines += text("  ", totals.changed(), " from ", site.spelt(), "\n");
    }
  }
  if (lines.empty()) return "no call was split, staged or repaired\n";
  return table_row("call", {"split", "staged", "repaired", "largest bytes"}) + "\n" + lines;
}

std::string Tally::table_of_sizes() const {
  constexpr std::size_t kMostRows = 20;
  const std::vector<Size> all = sizes();
  std::string lines = all.empty() ? "" : "the largest message of each call site, in bytes:\n";
  for (std::size_t i = 0; i < std::min(all.size(), kMostRows); ++i) {
    const std::string bytes = text(all[i].bytes);
    lines += text(std::string(14 - std::min<std::size_t>(bytes.size(), 13), ' '), bytes, " ",
                  *all[i].call, " from ", all[i].site->spelt(), "\n");
  }
  return lines + rows_left_out(all.size(), kMostRows);
}

std::string Tally::table_of_forecasts() const {
  constexpr std::size_t kMostRows = 10;
  const std::vector<SiteForecast> all = forecasts();
  std::string lines = all.empty() ? "" : "the ints that would overflow first in a larger run:\n";
  for (std::size_t i = 0; i < std::min(all.size(), kMostRows); ++i) {
    lines += text("  ", *all[i].call, " at ", all[i].site->spelt(), ": ", all[i].spelt(), "\n");
  }
  return lines + rows_left_out(all.size(), kMostRows);
}

std::string Tally::table(const JobFacts& job) const {
  const bool is_partial = !job.cut_short_by.empty();
  return text(is_partial ? "partial report for " : "report for ", job.ranks,
              job.ranks == 1 ? " rank" : " ranks", " at a limit of ", job.limit, " bytes",
              job.only_checked ? " (a check: no call was changed)\n" : "\n",
              is_partial ? text("written after ", job.cut_short_by,
                                ", with the calls of these ranks: ", job.counted_ranks, "\n")
                         : "",
              origin_of_limit(job), table_of_changes(), table_of_sizes(), table_of_forecasts());
}

std::string Tally::json(const JobFacts& job) const {
  const bool is_partial = !job.cut_short_by.empty();
  std::string lines =
      text("{\n  \"format\": ", kJsonFormat, ",\n  \"job\": ", json_string(job.key),
           ",\n  \"ranks\": ", job.ranks, ",\n  \"limit\": ", job.limit,
           ",\n  \"check\": ", job.only_checked ? "true" : "false",
           ",\n  \"partial\": ", is_partial ? "true" : "false",
           ",\n  \"written_after\": ", json_string(is_partial ? job.cut_short_by : "MPI_Finalize"),
           ",\n  \"counted_ranks\": ", json_string(job.counted_ranks),
           ",\n  \"limit_from\": ", json_string(job.limit_from),
           ",\n  \"network\": ", job.network.empty() ? "null" : json_string(job.network),
           ",\n  \"calls\": [");
  const auto separator = [&lines] { return lines.back() == '[' ? "\n" : ",\n"; };
  for (const auto& [call, sites] : calls_) {
    if (sum_of(sites).changed() == 0) continue;
    lines += text(separator(), "    {\"call\": ", json_string(call), ", ",
                  json_members(sum_of(sites)), ", \"sites\": [");
    for (const auto& [site, totals] : sites) {
      if (totals.changed() == 0) continue;
      lines += text(separator(), "      {", json_site(site), ", ", json_members(totals), "}");
    }
    lines += "]}";
  }
  lines += "],\n  \"sizes\": [";
  for (const Size& size : sizes()) {
    lines += text(separator(), "    {\"call\": ", json_string(*size.call), ", ",
                  json_site(*size.site), ", \"largest_bytes\": ", size.bytes, "}");
  }
  lines += "],\n  \"forecast\": [";
  for (const SiteForecast& each : forecasts()) {
    lines += text(separator(), "    {\"call\": ", json_string(*each.call), ", ",
                  json_site(*each.site), ", \"quantity\": ", json_string(each.quantity),
                  ", \"value\": ", each.value, ", \"headroom\": ", each.headroom(), "}");
  }
  return lines + "]\n}\n";
}

}  // namespace sluice
