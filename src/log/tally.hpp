// What Sluice did to the program's calls, by call and by call site, and the two forms of a report.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/count.hpp"

namespace sluice {

struct Totals {
  Count split = 0;
  Count staged = 0;
  Count repaired = 0;
  Count largest = 0;  // In bytes.

  Totals& operator+=(const Totals& more);
};

struct JobFacts {
  int ranks = 0;
  Count limit = 0;
  bool only_checked = false;
};

class Tally {
 public:
  void add(std::string_view call, const std::string& site, const Totals& totals);

  // For passing a tally between ranks.
  [[nodiscard]] std::string packed() const;
  void add_packed(std::string_view packed);

  [[nodiscard]] std::string table(const JobFacts& job) const;
  [[nodiscard]] std::string json(const JobFacts& job) const;

 private:
  using Sites = std::map<std::string, Totals>;

  static Totals sum_of(const Sites& sites);

  std::map<std::string, Sites> calls_;
};

}  // namespace sluice
