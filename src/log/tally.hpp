// The program's calls by call site, what Sluice did to them, and the two forms of a report.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/count.hpp"
#include "log/forecast.hpp"
#include "log/site.hpp"

namespace sluice {

struct Totals {
  Count split = 0;
  Count staged = 0;
  Count repaired = 0;
  Count largest = 0;       // In bytes, among the calls that were changed.
  Count largest_seen = 0;  // Among all.
  Integers integers{};

  Totals& operator+=(const Totals& more);
  void fields(auto& archive) { archive(split, staged, repaired, largest, largest_seen, integers); }

  [[nodiscard]] Count changed() const { return std::max({split, staged, repaired}); }
};

struct JobFacts {
  std::string key;  // Tells this job's report from an earlier one's.
  int ranks = 0;
  Count limit = 0;
  bool only_checked = false;
  std::string counted_ranks;  // As "0-3,7".
  std::string cut_short_by;   // Empty if the report is complete.
  std::string limit_from;
  std::string network;  // Empty if it is not known.
};

class Tally {
 public:
  void add(std::string_view call, const Site& site, const Totals& totals);
  Tally& operator+=(const Tally& more);
  void fields(auto& archive) { archive(calls_); }

  [[nodiscard]] std::string table(const JobFacts& job) const;
  [[nodiscard]] std::string json(const JobFacts& job) const;

 private:
  using Sites = std::map<Site, Totals>;

  static Totals sum_of(const Sites& sites);
  [[nodiscard]] std::string table_of_changes() const;
  [[nodiscard]] std::string table_of_sizes() const;
  [[nodiscard]] std::string table_of_forecasts() const;

  struct Size {
    Count bytes;
    const std::string* call;
    const Site* site;
  };

  // Largest first.
  [[nodiscard]] std::vector<Size> sizes() const;

  struct SiteForecast : Forecast {
    const std::string* call;
    const Site* site;
  };

  // Nearest to overflow first.
  [[nodiscard]] std::vector<SiteForecast> forecasts() const;

  std::map<std::string, Sites> calls_;
};

}  // namespace sluice
